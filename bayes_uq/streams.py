"""Random numbers that depend on what they are for, and not on the seed alone.

Under one seed, two fits that shared a stream would have correlated draws, and their difference far too small an sd.
"""

import hashlib

import numpy as np


def digest(*keys: object) -> str:
    """Of arrays by their bytes, and of anything else by its text."""
    parts = (key.tobytes() if isinstance(key, np.ndarray) else str(key).encode() for key in keys)
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:32]


def stream(seed: int, *keys: object) -> np.random.Generator:
    """The same numbers for the same seed and keys, and independent ones if any of them differs."""
    return np.random.default_rng([seed, int(digest(*keys), 16)])
