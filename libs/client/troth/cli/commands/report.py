"""`troth report`."""

from typing import Annotated

import typer

import troth
from troth.cli.options import Html, Json, Limit
from troth.cli.output import progress, show_list
from troth.cli.reports import Csv, NoWait, check_outputs, present
from troth_reports.formatting import timestamp


def register(app: typer.Typer) -> None:
    app.command()(report)


def report(
    which: Annotated[
        str | None,
        typer.Argument(metavar="[REPORT_OR_MODEL]", help="A report's id, or a model's name or id."),
    ] = None,
    limit: Limit = 50,
    no_wait: NoWait = False,
    html: Html = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Show a report, or a model's latest. With neither, list evaluations.

    Reading a report is not a look at the holdout.
    """
    from troth.client.jobs import succeeded

    check_outputs(html, csv, no_report=None if which else "no report or model named")
    with troth.Client() as client:
        if which:
            with progress("Waiting for the report"):
                evaluation = succeeded(client.evaluation(which, wait=not no_wait))
            raise present(client, evaluation, html=html, csv=csv, as_json=as_json)
        rows = client.evaluations(limit=limit)
        names = {id_: client.model(id_).name for id_ in {row.model_id for row in rows}}
        protocols = map(client.protocol, {row.protocol_id for row in rows})
        withdrawn = {one.protocol_id for one in protocols if one.withdrawal}
    show_list(
        rows,
        ["report", "model", "result", "confirmatory", "requested"],
        lambda it: (
            it.report_id,
            names[it.model_id],
            (it.overall or it.reason or it.status)
            + (" (protocol withdrawn)" if it.protocol_id in withdrawn else ""),
            {True: "yes", False: "no", None: None}[it.confirmatory],
            timestamp(it.created_at),
        ),
        as_json=as_json,
        limit=limit,
    )
