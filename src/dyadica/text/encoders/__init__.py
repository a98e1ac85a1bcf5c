"""Pretrained encoders, which turn a text into a vector of its meaning."""
