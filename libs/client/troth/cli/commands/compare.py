"""`troth compare`: a paired comparison of one file's columns, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from troth.cli import column_options as shared
from troth.cli.column_options import compare_file, option
from troth.cli.options import DateFormat, Html, Independent, Json, Timezone, pairs
from troth.cli.output import print_json, verdict_exit
from troth.cli.reports import print_report, save_report
from troth.saving import refuse_overwriting


def register(app: typer.Typer) -> None:
    app.command()(compare)


def compare(
    context: typer.Context,
    files: shared.Files,
    model: Annotated[
        list[str],
        option(
            "The model's scores, as 'p_{class}' for classes. Or its name in --by.", "[LABEL=]COL"
        ),
    ],
    against: shared.Against = None,
    protocol: shared.Protocol = None,
    by: shared.By = None,
    case: shared.Case = None,
    value: shared.Value = None,
    where: shared.Where = None,
    truth: shared.Truths = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    holds: shared.Holds = None,
    entity: shared.Entity = None,
    independent: Independent = False,
    weight: shared.Weight = None,
    weighting: shared.Weighting = None,
    metric: shared.Metrics = None,
    margin: Annotated[
        list[str] | None, option("The improvement to clear: X, or METRIC=X. Default: 0.", "X")
    ] = None,
    method: shared.Method = "bootstrap",
    task: shared.Task = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="Each class, if the truth lacks some.", metavar="CLASS"),
    ] = None,
    objective: shared.Objective = None,
    slices: Annotated[
        list[str] | None,
        typer.Option("--slice", help="Also report on each value of this column.", metavar="COL"),
    ] = None,
    threshold: shared.Threshold = None,
    payoffs: shared.Payoffs = None,
    list_size: shared.ListSize = None,
    alert_budget: shared.AlertBudget = None,
    ties: Annotated[
        str | None, option("At the cut of a top k: shared (default) or entity_key.")
    ] = None,
    clip: Annotated[float | None, option("Bound each absolute error, or each value.")] = None,
    range: shared.Range = None,
    alpha: Annotated[
        float | None, option("The interval's level is 1 - alpha. Default: 0.05.")
    ] = None,
    resamples: Annotated[int | None, option("Default: 2000.")] = None,
    interval: Annotated[str | None, option("guarded (default) or percentile.")] = None,
    stratify: Annotated[bool, typer.Option("--stratify", help="Resample within classes.")] = False,
    time: Annotated[
        str | None, option("Each row's time, for --block-length or mase.", "COL")
    ] = None,
    block_length: Annotated[int | None, option("With --time: distinct times in a block.")] = None,
    human: Annotated[
        list[str] | None,
        option("Human marks on a random subset, to correct a judge. For each scorer.", "NAME=COL"),
    ] = None,
    unanswered: Annotated[
        float | None, option("Blank scores take the reference's, up to this share.", "SHARE")
    ] = None,
    max_unlabelled_share: Annotated[
        float | None, option("Leave out blank outcomes, up to this share.", "SHARE")
    ] = None,
    min_units: Annotated[int | None, option("Default: 20.")] = None,
    min_class_units: Annotated[int | None, option("Default: 10.")] = None,
    seed: int = 0,
    decimal: shared.Decimal = None,
    delimiter: shared.Delimiter = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    timezone: Timezone = None,
    date_format: DateFormat = None,
    html: Html = None,
    csv: Annotated[Path | None, option("Also write the results as a flat table.")] = None,
    as_json: Json = False,
) -> None:
    """Compare columns of one file, with no server.

    The result is exploratory: nothing was declared before the data.

    \b
    troth compare churn.csv --truth churned --positive yes --model new --against old
    troth compare churn.csv --protocol protocol.yaml --model new --against current=old
    troth compare evals.csv --model new --against old --objective maximize
    troth compare runs.jsonl --by model --case id --value score --model new --against old \\
        --objective maximize
    """
    refuse_overwriting([html, csv], [*files, protocol])
    margins: str | dict[str, str] | None = None
    if margin:
        margins = (
            margin[0] if len(margin) == 1 and "=" not in margin[0] else pairs(margin, "--margin")
        )
    report = compare_file(files, {**context.params, "margins": margins})
    save_report(report, html, csv)
    if as_json:
        print_json(report.document())
    else:
        print_report(report)
    raise verdict_exit(report.verdict.overall)
