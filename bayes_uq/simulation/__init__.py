"""Simulation studies: every method on thousands of data sets whose truth is known."""
