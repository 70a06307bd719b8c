"""Typed columns, from any table."""
