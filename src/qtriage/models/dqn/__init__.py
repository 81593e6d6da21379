"""A deep Q-network whose actions are the classes."""
