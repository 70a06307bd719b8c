"""Writing results: whole or not at all, and never over a file that someone else wrote."""

import mmap
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from bayes_uq.errors import InputError

type PathLike = str | os.PathLike[str]

PAGE_MARKER = b'<meta name="generator" content="bayes_uq'


def has_marker(path: Path, marker: bytes) -> bool:
    """Whether the path holds a result of the kind that `marker` identifies."""
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(marker) >= 0


def check_writable(path: PathLike, marker: bytes) -> None:
    """Refuse a path that holds anything but an earlier result of this kind."""
    path = Path(path)
    try:
        if not path.exists() or (path.is_file() and path.stat().st_size == 0) or has_marker(path, marker):
            return
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from None
    raise InputError(f"{str(path)!r} exists and bayes_uq did not write it. Move it, or choose another output.")


@contextmanager
def writing(path: PathLike, marker: bytes) -> Iterator[BinaryIO]:
    """A file beside the target, renamed once whole, so that a crash or a full disk leaves the earlier one."""
    check_writable(path, marker)
    target = Path(path).resolve()
    partial = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror}.") from None


def write(path: PathLike, content: bytes | memoryview, marker: bytes) -> Path:
    with writing(path, marker) as file:
        file.write(content)
    return Path(path)
