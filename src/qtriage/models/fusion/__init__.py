"""Several models, whose probabilities a vote or a DQN combines."""
