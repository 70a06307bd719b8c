"""Uncertainty carried through formulas, and the Arrhenius law as its first use."""
