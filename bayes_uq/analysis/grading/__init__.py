"""Whether a computation matched the reference."""
