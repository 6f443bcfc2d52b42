"""`troth evaluate`."""

from typing import Annotated

import typer

import troth
from troth.cli.options import Anyway, Dataset, Html, Json, Protocol
from troth.cli.output import ExitCode, progress, show
from troth.cli.reports import Csv, NoWait, Seed, check_outputs, present, present_all


def register(app: typer.Typer) -> None:
    app.command()(evaluate)


def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...", help="Its name, NAME@VERSION or id. Several share the `looks`."
        ),
    ],
    protocol: Protocol = None,
    dataset: Dataset = None,
    seed: Seed = None,
    check: Annotated[
        bool,
        typer.Option("--check", help="Only say whether it could pass, and with how small a gain."),
    ] = False,
    anyway: Anyway = False,
    no_wait: NoWait = False,
    html: Html = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Judge a model on the test split, and issue a verdict.

    This is a look at the holdout, and only the first is confirmatory. Iterate with `troth trial`.
    The exit code is 0 only for a confirmatory pass, of every model that is named.
    """
    if len(models) > 1 and (check or no_wait or html or csv):
        raise typer.BadParameter(
            "name one model. Of several, `troth report MODEL` writes each report",
            param_hint="--check, --no-wait, --html, --csv",
        )
    check_outputs(html, csv, no_report="--check" if check else "--no-wait" if no_wait else None)
    with troth.Client() as client:
        chosen, *more = (client.model(it, dataset=dataset) if dataset else it for it in models)
        if more:
            with progress(f"Judging {len(models)} models"):
                judged = client.evaluate_all([chosen, *more], protocol, seed=seed, anyway=anyway)
            raise present_all(client, judged, as_json=as_json)
        if check:
            found = client.check(chosen, protocol, seed=seed)
            from troth_reports.verdict.check import check_text

            show(found, check_text(found), as_json=as_json)
            raise typer.Exit(ExitCode.INCONCLUSIVE if found.obstacles else ExitCode.OK)
        with progress(f"Judging {models[0]}"):
            evaluation = client.evaluate(
                chosen, protocol, seed=seed, anyway=anyway, wait=not no_wait
            )
        raise present(client, evaluation, html=html, csv=csv, as_json=as_json)
