"""What is trained where the rows have one class: nothing to tell apart, so novelty ranks them."""
