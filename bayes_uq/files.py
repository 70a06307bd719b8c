"""Writing results: whole or not at all, and never over a file that someone else wrote."""

import mmap
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from bayes_uq.errors import InputError

type PathLike = str | os.PathLike[str]

STALE = ".stale"


def check_writable(path: PathLike, marker: bytes) -> None:
    """Refuse a path that holds anything but an earlier result of this kind, which `marker` identifies."""
    path = Path(path)
    try:
        if not path.exists() or (path.is_file() and path.stat().st_size == 0):
            return
        if path.is_file():
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                if content.find(marker) >= 0:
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


def set_aside(path: Path, marker: bytes) -> None:
    """Rename an earlier run's file, so that it is neither lost nor taken for this run's. Others' files stay."""
    stale = path.with_name(path.name + STALE)
    with suppress(InputError, FileNotFoundError):
        check_writable(path, marker)
        check_writable(stale, marker)
        path.replace(stale)
