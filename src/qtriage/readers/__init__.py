"""One module a format, each yielding batches of the same kind of table."""
