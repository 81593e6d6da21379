"""The study of "Reinforcement Learning for the Optimization of Adaptive Intrusion Detection
Systems"."""
