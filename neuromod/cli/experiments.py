"""Commands that run an experiment file and plot its result."""

from pathlib import Path
from typing import Annotated

import typer

from neuromod.cli.options import Settings, check_writable, parse_settings
from neuromod.errors import InputError


def run(
    experiment: Annotated[Path, typer.Argument(help="An experiment file (.toml), or a result (.nc) to run again.")],
    out: Annotated[Path, typer.Option(help="The result: NetCDF (.nc), or tidy CSV (.csv).")],
    settings: Settings = None,
    csv: Annotated[Path | None, typer.Option(help="Also write tidy CSV here.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="By default, one for each core.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace an existing result.")] = False,
) -> None:
    """Run an experiment or a sweep."""
    from neuromod.lab import results, simulate
    from neuromod.lab.experiment_file import load_experiment

    loaded = load_experiment(experiment, parse_settings(settings))
    for path in filter(None, (out, csv)):
        check_writable(path)
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists; give --overwrite to replace it")
    result = simulate.run(loaded, threads=threads)
    if out.suffix.lower() == ".csv":
        csv = out
    else:
        results.save(result, out)
        typer.echo(f"Wrote {out}: {loaded.total_runs:,} run(s).")
    for path in results.to_csv(result, csv) if csv else ():
        typer.echo(f"Wrote {path}.")


def plot(
    result: Annotated[Path, typer.Argument(help="A result file (.nc).")],
    out: Annotated[Path, typer.Option(help="The figure: .png, .pdf or .svg.")],
    variables: Annotated[list[str] | None, typer.Option("--variable", help="What to show; may be repeated.")] = None,
) -> None:
    """Draw a saved result."""
    from neuromod import plots
    from neuromod.errors import located
    from neuromod.lab.results import load
    from neuromod.plots.style import figure_format

    figure_format(out)
    check_writable(out)
    with load(result, lazy=True) as opened, located(result):
        plots.save_figure(plots.plot(opened, variables), out)
    typer.echo(f"Wrote {out}.")
