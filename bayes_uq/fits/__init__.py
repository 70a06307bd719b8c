"""The Fit, which every method returns and everything downstream reads."""
