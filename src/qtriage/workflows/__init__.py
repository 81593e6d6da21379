"""Each command's work as a plain function."""
