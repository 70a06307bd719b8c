"""Figures, drawn from plain values. Nothing here computes a statistic."""
