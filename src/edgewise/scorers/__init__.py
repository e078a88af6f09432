"""Inference: scores and rankings from a fitted model."""
