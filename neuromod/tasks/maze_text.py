"""Reading a maze that is drawn as text."""

import re

import numpy as np
from numpy.typing import NDArray

from neuromod.errors import InputError

MOST_CELLS = 1_000_000
GATES = "123456789"


def read_cells(drawing: str) -> NDArray[np.str_]:
    """The cells by (row, column): # wall, . floor, S start, G goal, and 1 to 9 for gates."""
    if len(drawing) > 4 * MOST_CELLS:
        raise InputError(f"the maze is larger than the limit of {MOST_CELLS:,} cells")
    lines = {number: line for number, line in enumerate(drawing.upper().splitlines(), 1) if line.strip(" \t,;")}
    rows = dict(zip(lines, _split(list(lines.values())), strict=True))
    width = len(next(iter(rows.values()), []))
    for number, row in rows.items():
        for cell in set(row) - set("#.SG" + GATES):
            raise InputError(
                f"line {number} of the maze has {cell[:20]!r}; "
                "expected # (wall), . (floor), S (start), G (goal) or a gate from 1 to 9"
            )
        if len(row) != width:
            raise InputError(f"the maze is ragged: line {number} has {len(row)} cells and the first has {width}")
    cells = np.array(list(rows.values()), "U1")
    if cells.size > MOST_CELLS:
        raise InputError(f"the maze is larger than the limit of {MOST_CELLS:,} cells")
    if (starts := (cells == "S").sum()) != 1:
        raise InputError(f"the maze has {starts or 'no'} start{'s' * bool(starts)}; mark one cell with S")
    if "G" not in cells:
        raise InputError("the maze has no goal; mark a cell with G")
    return cells


def _split(lines: list[str]) -> list[list[str]]:
    """Cells may be adjacent, spaced out, or separated as a spreadsheet saves them. A blank one is floor."""
    if any(re.search(r"[,;]|\S\t", line.rstrip()) for line in lines):
        return [[cell.strip(' "') or "." for cell in re.split("[,;\t]", line)] for line in lines]
    lines = [line.strip() for line in lines]
    if all(not line[1::2].strip() for line in lines):
        lines = [line[::2] for line in lines]
    return [list(line.replace(" ", ".")) for line in lines]
