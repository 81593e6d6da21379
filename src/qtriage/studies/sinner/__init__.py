"""The study of SINNER: its grid of variants against both rewards, and its baselines."""
