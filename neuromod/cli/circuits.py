"""Commands that say what is built in and what a circuit holds."""

from pathlib import Path
from typing import Annotated

import typer

from neuromod.cli.options import Settings, check_writable, parse_settings


def list_built_ins() -> None:
    """List the built-in circuits, tasks, agents and reproducible figures."""
    from neuromod import agents, interventions, tasks
    from neuromod.circuit.library import built_in_circuits
    from neuromod.files import parse_toml
    from neuromod.kernels.part import Part, built_in
    from neuromod.papers.catalogue import ITEMS

    sections = {"Circuits": {n: parse_toml(p.read_text("utf-8"))["about"] for n, p in built_in_circuits().items()}}
    bases: dict[str, type[Part]] = {"Tasks": tasks.Task, "Agents": agents.Agent, "Step-size rules": agents.StepSize}
    for title, base in (bases | {"Interventions": interventions.Intervention}).items():
        sections[title] = {name: (kind.__doc__ or "").partition("\n")[0] for name, kind in built_in(base).items()}
    sections["Figures and tables, for `neuromod reproduce`"] = {name: item.about for name, item in ITEMS.items()}
    for title, entries in sections.items():
        typer.echo("\n".join([title, *(f"  {name:<26}{about}" for name, about in entries.items()), ""]))


def show(
    circuit: Annotated[str, typer.Argument(help="A built-in circuit's name, or a circuit file.")],
    out: Annotated[
        list[Path] | None,
        typer.Option(help="Write the diagram (.png, .pdf, .svg) or a copy of the file (.toml); may be repeated."),
    ] = None,
    settings: Settings = None,
) -> None:
    """Show a circuit's equations and wiring."""
    from neuromod.circuit import load_circuit
    from neuromod.circuit.describe import as_text
    from neuromod.errors import InputError
    from neuromod.files import atomic

    loaded = load_circuit(circuit, **parse_settings(settings))
    typer.echo(as_text(loaded))
    for path in out or ():
        check_writable(path)
        if path.suffix.lower() == ".toml":
            if path.exists():
                raise InputError(f"{path} exists, and may hold your own changes; choose another name")
            with atomic(path) as temporary:
                temporary.write_text(loaded.text, "utf-8")
        else:
            from neuromod import plots

            plots.save_figure(plots.diagram(loaded), path)
        typer.echo(f"Wrote {path}.")
