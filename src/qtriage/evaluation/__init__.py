"""Splits, metrics, statistics and reports."""
