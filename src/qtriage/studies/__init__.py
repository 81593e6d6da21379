"""The papers' experiments, built only on the public estimators."""
