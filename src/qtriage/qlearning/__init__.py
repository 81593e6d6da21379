"""Rewards, networks, replay, targets and the compiled loop: arrays in, arrays out."""
