"""`troth verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from troth.cli.options import Json
from troth.cli.output import ExitCode, progress, show

Keys = Annotated[
    list[str],
    typer.Option("--key", help="A verifier key that you trust, or a file of them. Repeatable."),
]


def register(app: typer.Typer) -> None:
    app.command()(verify)


def verify(
    file: Annotated[Path, typer.Argument(help="A ledger export, or a verdict's receipt.")],
    key: Keys,
    checkpoint: Annotated[
        list[Path] | None, typer.Option(help="A checkpoint that you kept. Repeatable.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(help="With a receipt: the whole ledger, to rule out earlier looks."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a ledger export or a verdict's receipt, with no server.

    Exit code 0 says that the file is genuine, whatever verdict it holds.
    """
    from troth.auditing.verifying import verify as check

    with progress("Verifying"):
        result = check(file, key=key, checkpoints=checkpoint or (), export=export)
    lines = [
        f"{step.number}. {'ok    ' if step.ok else 'FAILED'} {step.name}: {step.detail}"
        for step in result.steps
    ]
    if result.not_proved:
        lines += ["", "Not proved:", *(f"- {claim}" for claim in result.not_proved)]
    show(asdict(result), "\n".join([*lines, "", result.summary]), as_json=as_json)
    raise typer.Exit(ExitCode.OK if result.ok else ExitCode.FAILED)
