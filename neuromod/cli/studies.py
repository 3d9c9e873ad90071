"""Commands that run a whole study and write its figures and verdicts to a folder."""

from pathlib import Path
from typing import Annotated

import typer

from neuromod.cli.options import Folder, Runs, check_writable, say


def reproduce(
    names: Annotated[list[str] | None, typer.Argument(help="Names from `neuromod list`, or their beginnings.")] = None,
    out: Folder = Path("figures"),
    runs: Runs = None,
) -> None:
    """Make the papers' figures and tables, with a verdict on each claim."""
    from neuromod.papers import reproduce as papers

    check_writable(out, is_folder=True)
    claims = papers.reproduce(names or [], out, runs, announce=say)
    counts = ", ".join(f"{count} {verdict}" for verdict, count in claims["verdict"].value_counts().items())
    typer.echo(f"Wrote {out}." + f" Claims: {counts}; see {out / 'claims.csv'}." * bool(counts))
