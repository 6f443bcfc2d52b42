"""troth run: a private table under a versioned definition."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli.options import Independent, Json
from troth.cli.output import progress, show, verdict_exit
from troth.cli.reports import terminal_settings


def run(
    config: Annotated[
        Path, typer.Argument(help="The table, its columns and the outputs, as YAML.")
    ],
    protocol: Annotated[
        str | None, typer.Option(metavar="REF", help="troth://ID@VERSION, or a definition's file.")
    ] = None,
    record: Annotated[
        bool, typer.Option(help="Record the result on the server, if one is configured.")
    ] = True,
    independent: Independent = False,
    as_json: Json = False,
) -> None:
    """Judge a table under a protocol definition, with no server.

    Exits 0 on pass or measured, 1 on fail, and 4 on investigate.
    """
    from troth_reports.local_run import run_text

    with progress("Judging"):
        report = troth.run(config, protocol=protocol, record=record, independent=independent)
    show(report.document(), run_text(report, **terminal_settings()), as_json=as_json)
    raise verdict_exit("pass" if report.overall == "measured" else report.overall)


def register(app: typer.Typer) -> None:
    app.command()(run)
