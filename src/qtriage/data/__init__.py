"""From a table as it was read to the examples that a learner takes."""
