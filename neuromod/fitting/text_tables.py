"""Reading a delimited text file as people save it."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import product

import pandas as pd

from neuromod.errors import InputError

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_SEARCHED = 200
_LONGEST_HEADER = 100_000


def folded(name: object) -> str:
    return " ".join(str(name).split()).casefold()


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.strip(" ")[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True), [])


def _find_header(lines: list[str], wanted: Sequence[str]) -> tuple[int, str]:
    """The line and separator that give most of the wanted columns, or failing that most columns."""

    def merit(candidate: tuple[int, str]) -> tuple[int, int, int]:
        number, separator = candidate
        cells = [folded(cell) for cell in _cells(lines[number], separator)]
        following = next((line for line in lines[number + 1 :] if line.strip(" \t,;|")), "")
        found = len(set(cells) & set(map(folded, wanted)))
        # A title may name the columns too, but then no numbers follow it.
        return found, bool(re.search(r"\d", following)), 0 if found else sum(map(bool, cells)) * (separator != " ")

    likely = [number for number, line in enumerate(lines) if any(folded(name) in folded(line) for name in wanted)]
    return max(product(likely or range(len(lines)), _SEPARATORS), key=merit)


def _find_first_row(lines: list[str], names: Sequence[str]) -> tuple[int, str]:
    last = next(line for line in reversed(lines) if line.strip(" \t,;|"))
    # A comma comes last, because it may be a decimal one.
    for separator in (*_SEPARATORS[1:-1], ",", " "):
        if len(_cells(last, separator)) == len(names):
            return [len(_cells(line, separator)) for line in lines].index(len(names)), separator
    raise InputError(f"{len(names)} names were given, but the rows do not have that many cells")


def parse_table(text: str, wanted: Sequence[str], names: Sequence[str] | None = None) -> pd.DataFrame:
    """The cells as text, indexed by line number. `names` stand in for a missing header."""
    lines = text.split("\n", _LINES_SEARCHED)[:_LINES_SEARCHED]
    if not any(line.strip(" \t,;|") for line in lines) or "\0" in text:
        raise InputError("the file is empty, or is not UTF-8 text; save it as CSV in UTF-8")
    first, separator = _find_first_row(lines, names) if names else _find_header(lines, wanted)
    header = list(names or _cells(lines[first], separator))
    first += not names
    # Blank lines stand in for those skipped, so that the parser counts lines as an editor does.
    body = StringIO("\n" * (first + 1) + text[sum(len(line) + 1 for line in lines[:first]) :])
    options = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True, "index_col": False}
    try:
        table = pd.read_csv(body, sep=separator, names=range(len(header) + 1), dtype="category", **options)
    except pd.errors.ParserError as error:
        if not (line := re.search(r"in line (\d+)", str(error))):
            raise InputError("a quotation mark is never closed") from None
        raise _too_long(int(line[1]) - 1, len(header)) from None
    for number in table.index[table.pop(len(header)) != ""][:1]:
        raise _too_long(number, len(header))
    table.attrs["decimal_comma"] = separator == ";"
    return table.set_axis(header, axis=1).iloc[first + 1 :]


def _too_long(row: int, width: int) -> InputError:
    return InputError(f"row {row} has more cells than the {width} of the header; is a decimal comma splitting one?")
