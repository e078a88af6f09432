"""Fitting, held-out evaluation, and the pipeline that ends in a release."""
