"""Labelled images from a .npz file, as Keras saves its data sets."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from bayes_uq import limits
from bayes_uq.arrays import Array
from bayes_uq.errors import InputError, unknown

VALUES, LABELS = "x_train", "y_train"


def read_images(path: Path, values: str = VALUES, labels: str = LABELS) -> tuple[Array, Array]:
    """The arrays under those two keys. Nothing is unpickled, and no other array is unpacked."""
    try:
        if not path.is_file():
            raise InputError("There is no such file.")
        with zipfile.ZipFile(path) as archive:
            return _array(archive, values), _array(archive, labels)
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except (OSError, ValueError, EOFError, RuntimeError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot read {path}. It is damaged, or not a .npz file of plain arrays ({error}).") from None


def _array(archive: zipfile.ZipFile, key: str) -> Array:
    members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    if key not in members:
        raise unknown("array called", key, members)
    limits.FILE_BYTES.check(members[key].file_size)
    with archive.open(members[key]) as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)
