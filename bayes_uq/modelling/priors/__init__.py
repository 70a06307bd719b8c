"""Priors written as text."""
