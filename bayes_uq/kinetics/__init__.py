"""Rate constants and the Arrhenius law."""
