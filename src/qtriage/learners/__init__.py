"""Labelled rows and settings in, a fitted scorer out. No scikit-learn front, no files."""
