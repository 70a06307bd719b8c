"""Nonlinear means. Each unknown is one more linear predictor, and an expression maps those to the family's location."""
