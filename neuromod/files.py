"""Reading users' text files, and writing files so that nobody sees half of one."""

import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from typing import Any

from neuromod.errors import InputError

PathLike = str | os.PathLike[str]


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
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` only once the writing has succeeded."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{target.name}.{token_hex(4)}.tmp")
    try:
        yield temporary
        with temporary.open("r+b") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
