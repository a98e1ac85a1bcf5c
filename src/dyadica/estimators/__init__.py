"""scikit-learn's interface over the models."""
