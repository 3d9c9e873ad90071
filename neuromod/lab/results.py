"""Result files: NetCDF that holds all that is needed to run the experiment again, and tidy CSV."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neuromod.errors import InputError, located
from neuromod.files import PathLike, atomic
from neuromod.lab.experiment import FORMAT_VERSION, Experiment
from neuromod.lab.simulate import run

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

_ROWS_AT_ONCE = 200_000


def save(result: "xr.Dataset", path: PathLike) -> None:
    """Write a result as NetCDF. An existing file is replaced only once the new one is whole."""
    with atomic(path) as temporary:
        result.to_netcdf(temporary, engine="h5netcdf")


def load(path: PathLike, *, lazy: bool = False) -> "xr.Dataset":
    """Read a result file. If `lazy`, values are read when they are used, and the file stays open."""
    import xarray as xr

    with located(path):
        if not Path(path).is_file():
            raise InputError("no such file")
        try:
            result = xr.open_dataset(Path(path), engine="h5netcdf", decode_timedelta=False, phony_dims="access")
            _check_version(result)
            if not lazy:
                with result:
                    result.load()
        except InputError:
            result.close()
            raise
        except (OSError, ValueError, KeyError, RuntimeError, TypeError, AttributeError, IndexError):
            raise InputError("this is not a NetCDF file, or it is damaged") from None
    return result


def _check_version(result: "xr.Dataset") -> None:
    if not {"format_version", "specification"} <= result.attrs.keys():
        raise InputError("this is not a neuromod result: it has no format_version and specification")
    if (version := result.attrs["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"it has format version {version} and this release reads up to {FORMAT_VERSION}; upgrade")


def specification(result: "xr.Dataset") -> dict[str, Any]:
    """The experiment that made a result, as the plain data of an experiment file."""
    _check_version(result)
    try:
        return dict(json.loads(result.attrs["specification"]))
    except (ValueError, TypeError, RecursionError):
        raise InputError("the result's specification is damaged") from None


def experiment_of(result: "xr.Dataset | PathLike", **changes: Any) -> Experiment:
    if hasattr(result, "attrs"):
        return Experiment(**specification(result) | changes)  # type: ignore[arg-type]
    with load(result, lazy=True) as opened, located(result):
        return experiment_of(opened, **changes)


def rerun(result: "xr.Dataset | PathLike", **changes: Any) -> "xr.Dataset":
    """Run again the experiment in a result or its file. Keywords of `simulate` change it."""
    return run(experiment_of(result, **changes))


def to_csv(result: "xr.Dataset", path: PathLike) -> list[Path]:
    """Write tidy CSV, a column for each dimension and variable, and return the paths written.

    Variables with one value per run are repeated on each row. If others differ in their dimensions,
    each further set goes to a file of its own, such as `NAME_episode.csv`.
    """
    per_run = set(result["diverged"].dims if "diverged" in result else ())
    shapes = dict.fromkeys(v.dims for v in result.data_vars.values() if not set(v.dims) <= per_run and v.size)
    written: list[Path] = []
    for dims in shapes or [tuple(result.dims)]:
        names = [name for name, v in result.data_vars.items() if v.dims == dims or set(v.dims) <= per_run]
        extra = "".join(f"_{dim}" for dim in dims if dim not in per_run) if written else ""
        written.append(Path(path).with_stem(Path(path).stem + extra))
        with atomic(written[-1]) as temporary:
            for number, part in enumerate(_parts(result[names], dims)):
                table = _as_text(part.to_dataframe(dims).reset_index())
                table.to_csv(temporary, index=False, header=not number, mode="a")
    return written


def _parts(result: "xr.Dataset", dims: tuple[Any, ...]) -> Any:
    """Slices of a result in row order, each small enough to make a table of."""
    rows = max(variable.size for variable in result.data_vars.values())
    dim = next((dim for dim in dims if result.sizes[dim] > 1), None)
    if rows <= _ROWS_AT_ONCE or dim is None:
        yield result
        return
    stride = max(1, result.sizes[dim] * _ROWS_AT_ONCE // rows)
    for first in range(0, result.sizes[dim], stride):
        yield from _parts(result.isel({dim: slice(first, first + stride)}), dims)


def write_table(table: "pd.DataFrame", path: PathLike, digits: int | None = None) -> None:
    with atomic(path) as temporary:
        _as_text(table).to_csv(temporary, index=False, float_format=digits and f"%.{digits}g")


def _as_text(table: "pd.DataFrame") -> "pd.DataFrame":
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""

    def guarded(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    texts = {name: column.map(guarded) for name, column in table.items() if column.dtype.kind not in "biuf"}
    return table.assign(**texts).rename(columns=guarded)
