"""Fitted state, scoring, saving and loading, in NumPy alone."""
