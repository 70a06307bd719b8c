"""Models stated in PyMC."""
