"""Experiment files: TOML that says the same as a call to `simulate`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from neuromod.circuit import built_in_circuits
from neuromod.errors import InputError, located
from neuromod.files import PathLike, parse_toml, read_text
from neuromod.lab.experiment import Experiment
from neuromod.lab.parts import dotted_keys
from neuromod.lab.results import load, specification

MOST_CHARACTERS = 50_000_000


def load_experiment(path: PathLike, overrides: Mapping[str, Any] | None = None) -> Experiment:
    """Read and check an experiment file, or the experiment in a result file.

    `overrides` replace its values by dotted key, such as "agent.alpha".
    """
    table = _read(Path(path))
    with located(path):
        for key, value in (overrides or {}).items():
            _override(table, key, value)
        experiment = Experiment(**table)
        experiment.plan  # noqa: B018 (making it checks every setting)
    return experiment


def _read(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".nc":
        with load(path, lazy=True) as result, located(path):
            return specification(result)
    text = read_text(path, MOST_CHARACTERS)
    with located(path):
        return _anchor_circuits(parse_toml(text), path.parent)


def _anchor_circuits(table: Any, folder: Path, in_circuit: bool = False) -> Any:
    """A circuit's path in a file is relative to that file."""
    match table:
        case dict():
            for key, value in table.items():
                names_circuit = key == "circuit" or (in_circuit and key == "name" and "text" not in table)
                table[key] = _anchor_circuits(value, folder, names_circuit)
        case list():
            return [_anchor_circuits(item, folder, in_circuit) for item in table]
        case str() if in_circuit and table not in built_in_circuits():
            return str(folder / table) if Path(table).suffix or (folder / table).is_file() else table
    return table


def _override(table: dict[str, Any], key: str, value: Any) -> None:
    head, _, rest = key.partition(".")
    if key in ("steps", "episodes"):
        table.pop("episodes" if key == "steps" else "steps", None)
    if not rest:
        table[key] = value
        return
    inner = table.setdefault(head, {})
    if isinstance(inner, str):
        inner = table[head] = {"name": inner}
    if head == "sweep" and isinstance(inner, dict):
        inner[rest] = value
    elif isinstance(inner, dict):
        if isinstance(sweep := table.get("sweep"), dict) and key in dotted_keys(sweep):
            raise InputError(f"{key} is swept, so setting it would do nothing; set sweep.{key} instead")
        _override(inner, rest, value)
    elif isinstance(inner, list):
        numbered = {str(number): item for number, item in enumerate(inner)}
        _override(numbered, f"0.{rest}" if len(inner) == 1 and not rest[0].isdigit() else rest, value)
        table[head] = list(numbered.values())
    else:
        raise InputError(f"cannot set {key}: {head} has no fields")
