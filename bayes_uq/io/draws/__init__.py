"""Other tools' draws."""
