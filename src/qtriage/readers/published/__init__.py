"""The public data sets, as their authors publish them."""
