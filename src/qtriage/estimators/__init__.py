"""What the scikit-learn estimators of all kinds share."""
