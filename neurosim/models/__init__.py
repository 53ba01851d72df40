"""The classic models, as scikit-learn estimators."""
