"""Tests for the patterns that a wrong model leaves in its residuals."""
