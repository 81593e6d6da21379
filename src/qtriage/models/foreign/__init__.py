"""Any scikit-learn classifier, as a member of a fusion or as a shard."""
