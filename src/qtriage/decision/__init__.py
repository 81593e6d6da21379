"""Costs, a false-alarm budget and abstention. They change verdicts, never probabilities."""
