"""Models stated as formulas."""
