"""`troth receipt`."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli.options import Json
from troth.cli.output import progress, show


def register(app: typer.Typer) -> None:
    app.command()(receipt)


def receipt(
    report: Annotated[
        str, typer.Argument(help="A report's id, a model for its latest, a study or a protocol.")
    ],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to save it.")] = None,
    with_inputs: Annotated[
        bool,
        typer.Option(
            "--with-inputs",
            help="Add the sealed dataset and scores, outcomes and entity keys included, so that "
            "the numbers can be recomputed. It takes a steward, and is recorded as a look.",
        ),
    ] = False,
    since: Annotated[
        Path | None, typer.Option(help="Link it to an earlier checkpoint that its reader holds.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Save one file that proves a verdict or a protocol to someone with no access here."""
    from troth.saving import refuse_overwriting

    refuse_overwriting([output], [since])
    with troth.Client() as client, progress("Gathering the proofs"):
        path = client.receipt(report, output, with_inputs=with_inputs, since=since)
        key = client.ledger_keys()[0]
    text = f"Saved {path}. Anyone who trusts this ledger's key can check it:\n"
    text += f"  troth verify {path} --key {key}"
    show({"path": str(path), "key": key}, text, as_json=as_json)
