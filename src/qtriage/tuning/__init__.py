"""Searching for settings with Optuna's TPE, on a split of the training rows."""
