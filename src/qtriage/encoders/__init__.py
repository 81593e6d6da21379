"""Columns and call lists to compact numbers, the same in training and prediction."""
