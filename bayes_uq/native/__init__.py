"""Compiled primitives, checked plans and the bridge to nutpie: with the kernels, the only place with addresses."""
