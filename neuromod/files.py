"""Reading users' text files, and writing files so that nobody sees half of one."""

import glob
import os
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any, BinaryIO

from neuromod.errors import InputError

PathLike = str | os.PathLike[str]

_SEAL = b"neuromod crc32 "
_SEAL_BYTES = len(_SEAL) + 8
_BYTES_AT_ONCE = 2**22


def read_text(path: PathLike, limit: int) -> str:
    """A UTF-8 file of at most `limit` characters, with any line ends and with or without a byte-order mark."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as UTF-8") from None
    if len(text) > limit:
        raise InputError(f"{path}: the file is longer than the limit of {limit:,} characters")
    return text


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except RecursionError:
        raise InputError("not valid TOML: brackets are nested too deeply") from None


@contextmanager
def atomic(path: PathLike, folder: Path | None = None) -> Iterator[Path]:
    """A temporary path, beside `path` or in `folder`, which replaces `path` only once the writing has succeeded."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = (folder or target.parent) / f".{target.name[:50]}.{token_hex(4)}.tmp"
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def remove_leftovers(path: Path) -> None:
    """The temporary files of `path` that killed processes left."""
    for leftover in path.parent.glob(f".{glob.escape(path.name[:50])}.{'[0-9a-f]' * 8}.tmp"):
        leftover.unlink(missing_ok=True)


def seal(path: Path, key: str = "") -> None:
    """Append a checksum of a file and of `key`."""
    with path.open("r+b") as file:
        file.write(_seal_of(file, path.stat().st_size, key))


def is_intact(path: Path, key: str = "") -> bool | None:
    """Whether a file is as it was when sealed, or None if it has no seal."""
    with path.open("rb") as file:
        length = file.seek(max(0, path.stat().st_size - _SEAL_BYTES))
        found = file.read()
        return found == _seal_of(file, length, key) if found.startswith(_SEAL) else None


def _seal_of(file: BinaryIO, length: int, key: str) -> bytes:
    checksum = zlib.crc32(key.encode())
    file.seek(0)
    for first in range(0, length, _BYTES_AT_ONCE):
        checksum = zlib.crc32(file.read(min(_BYTES_AT_ONCE, length - first)), checksum)
    return _SEAL + b"%08x" % checksum
