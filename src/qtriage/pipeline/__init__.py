"""The one `fit` and the one `score`, behind the command, Python, tuning and the server."""
