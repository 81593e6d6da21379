"""Boosted trees, by XGBoost."""
