"""What an analyst does with a model: what to look at first, and what to label next."""
