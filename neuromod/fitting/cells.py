"""What the cells of a column of choice data mean: labels, numbers, or nothing."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neuromod.errors import InputError

_EMPTY = {"", "na", "nan", "n/a", "#n/a", "null", "<na>"}
_TRUTH = {"true": 1.0, "false": 0.0}
_WORDS_FOR_A_MISS = re.compile(r"[-?.*]+|none|miss.*|omi[st].*|time.?d?.?out|no.?(resp|choice).*|nr|abort.*|too.*")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}%s\d{3}"


def _text(cell: Any) -> str | None:
    return None if (text := str(cell).strip()).casefold() in _EMPTY else text


def _number(text: str) -> float:
    try:
        return float(text.replace(",", ".").replace("−", "-").replace("_", "?"))
    except ValueError:
        return _TRUTH.get(text.casefold(), np.nan)


def _each_distinct(column: pd.Series, meanings: Any) -> pd.Series:
    """Apply `meanings`, which takes and gives a list, to the distinct cells that are not empty."""
    codes, cells = pd.factorize(column)
    texts = [_text(cell) for cell in cells]
    meant = iter(meanings([text for text in texts if text is not None]))
    values = pd.Series(
        [None if text is None else next(meant) for text in texts] + [None] * (codes < 0).any().item(), dtype=object
    )
    # Whole numbers are quicker to group, but would turn into floats beside an empty cell.
    values = values.astype(int) if values.map(type).eq(int).all() and values.abs().lt(2**62).all() else values
    return values.iloc[codes].set_axis(column.index).rename(column.name)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def names(column: pd.Series) -> pd.Series:
    """Labels as numbers if that loses nothing, and otherwise as text."""

    def meanings(texts: list[str]) -> Sequence[Any]:
        numbers = [_number(text) for text in texts]
        lossless = np.isfinite(numbers).all() and len(set(numbers)) == len(set(texts))
        plain = all(re.fullmatch(r"[-+]?(0|[1-9]\d{0,14})([.,]\d+)?", text) for text in texts)
        return [_whole(number) for number in numbers] if lossless and plain else texts

    return _each_distinct(column, meanings)


def action(cell: Any) -> Any:
    """1 and 1.0 are one action, and so are Left and left."""
    text = str(cell).strip()
    return _whole(number) if np.isfinite(number := _number(text)) else text.casefold()


def actions(column: pd.Series) -> pd.Series:
    return _each_distinct(column, lambda texts: [action(text) for text in texts])


def numbers(column: pd.Series, decimal_comma: bool) -> pd.Series:
    """NaN where a cell is empty."""
    if column.dtype.kind in "biuf" and not np.isinf(values := column.astype(float)).any():
        return values

    def meanings(texts: list[str]) -> list[float]:
        def refuse(text: str, problem: str) -> InputError:
            row = column.index[column.astype(str).str.strip() == text][0]
            return InputError(f"row {row}: {column.name} = {text[:40]!r}; {problem}")

        for text in texts:
            if not np.isfinite(_number(text)):
                raise refuse(text, "expected a number")
        commas, points = ([text for text in texts if mark in text] for mark in ",.")
        # A mark before three digits may group thousands, unless the file shows it to be the decimal one.
        for marked, mark, doubtful in (commas, ",", points or not decimal_comma), (points, r"\.", commas):
            if marked and doubtful and all(re.fullmatch(_THOUSANDS % mark, text) for text in marked):
                raise refuse(marked[0], "this may be decimal or thousands; save numbers without grouping")
        return [_number(text) for text in texts]

    return _each_distinct(column, meanings).astype(float)


def looks_like_a_miss(label: Any, counts: pd.Series) -> bool:
    """Whether one of three or more labels may be a code for no choice. `counts` are by label."""
    if len(counts) < 3:
        return False
    rarity = counts[label] / counts.drop(label).mean()
    others = [other for other in counts.index if other != label and not isinstance(other, str)]
    if isinstance(label, str):
        return rarity < 0.01 or bool(_WORDS_FOR_A_MISS.fullmatch(label)) or len(others) == len(counts) - 1
    gap = min((abs(label - other) for other in others), default=np.inf)
    is_apart = not others or (gap > 1 + np.ptp(others) and bool(re.fullmatch(r"-?9+|-1", str(label))))
    is_below = bool(others) and label <= 0 <= min(others)
    return is_apart or rarity < (0.7 if is_below and label < 0 else 0.25 if is_below else 0.01)
