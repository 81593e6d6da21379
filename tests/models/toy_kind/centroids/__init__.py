"""A toy kind of model, as docs/contributing.md describes one: the nearest class mean."""
