"""`troth verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from troth.cli.options import Json
from troth.cli.output import ExitCode, progress, show
from troth_contracts.errors import InvalidArgument

_KEY = typer.Option("--key", help="A verifier key that you trust, or a file of them. Repeatable.")
Keys = Annotated[list[str], _KEY]


def register(app: typer.Typer) -> None:
    app.command()(verify)


def verify(
    file: Annotated[Path, typer.Argument(help="A ledger export, or a receipt.")],
    key: Annotated[list[str] | None, _KEY] = None,
    checkpoint: Annotated[
        list[Path] | None, typer.Option(help="A checkpoint that you kept. Repeatable.")
    ] = None,
    export: Annotated[
        Path | None,
        typer.Option(help="With a receipt: the whole ledger, to rule out earlier looks."),
    ] = None,
    timestamp_root: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="The root certificate, in PEM, of a timestamp authority that you trust. It proves "
            "by what time the terms and predictions existed. Repeatable.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Check a ledger export or the receipt of a verdict, protocol or local run, with no server.

    Exit code 0 says that the file is genuine, whatever verdict it holds. Exit code 4 says that
    no signed checkpoint covers all of an export.
    """
    from troth.auditing import verifying

    try:
        with progress("Verifying"):
            result = verifying.verify(
                file,
                key=key or None,
                checkpoints=checkpoint or (),
                export=export,
                timestamp_root=timestamp_root or None,
            )
    except InvalidArgument as error:
        if error.reason == "key_required":
            raise typer.BadParameter(error.detail, param_hint="--key") from None
        raise
    if isinstance(result, verifying.LocalVerification):
        show(result.findings.document(), "\n".join(result.findings.lines()), as_json=as_json)
    else:
        lines = [
            f"{step.number}. {'ok    ' if step.ok else 'FAILED'} {step.name}: {step.detail}"
            for step in result.steps
        ]
        if result.not_proved:
            lines += ["", "Not proved:", *(f"- {claim}" for claim in result.not_proved)]
        show(asdict(result), "\n".join([*lines, "", result.summary]), as_json=as_json)
    if result.inconclusive:
        raise typer.Exit(ExitCode.INCONCLUSIVE)
    raise typer.Exit(ExitCode.OK if result.ok else ExitCode.FAILED)
