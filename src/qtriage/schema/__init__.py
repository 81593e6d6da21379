"""What each column is, and which columns leak: from values, never from row positions."""
