"""`troth leaderboard`: many models on the same cases, with no server."""

from pathlib import Path
from typing import Annotated

import typer

from troth.cli import column_options as shared
from troth.cli.column_options import option
from troth.cli.options import Html, Independent, Json
from troth.cli.output import echo, print_json, progress
from troth.saving import refuse_overwriting, save


def register(app: typer.Typer) -> None:
    app.command()(leaderboard)


def leaderboard(
    context: typer.Context,
    files: shared.Files,
    by: shared.By = None,
    case: shared.Case = None,
    value: shared.Value = None,
    where: shared.Where = None,
    objective: shared.Objective = None,
    range: shared.Range = None,
    model: Annotated[
        list[str] | None, option("Rank only these. Repeatable. Default: all.", "NAME")
    ] = None,
    metric: Annotated[
        list[str] | None, option("One metric. Default: mean, auc, macro_f1 or r2.", "NAME")
    ] = None,
    shared_cases: Annotated[
        bool, typer.Option("--shared-cases", help="Rank on the cases that every model has.")
    ] = False,
    truth: shared.Truth = None,
    positive: shared.Positive = None,
    negative: shared.Negative = None,
    holds: shared.Holds = None,
    task: shared.Task = None,
    classes: Annotated[
        list[str] | None,
        typer.Option("--class", help="Each class, if the truth lacks some.", metavar="CLASS"),
    ] = None,
    entity: shared.Entity = None,
    independent: Independent = False,
    weight: shared.Weight = None,
    weighting: shared.Weighting = None,
    threshold: shared.Threshold = None,
    payoffs: shared.Payoffs = None,
    list_size: shared.ListSize = None,
    alert_budget: shared.AlertBudget = None,
    clip: Annotated[float | None, option("Bound each absolute error, or each value.")] = None,
    alpha: Annotated[float | None, option("The joint level is 1 - alpha. Default: 0.05.")] = None,
    resamples: Annotated[int | None, option("Default: 2000.")] = None,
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
    html: Html = None,
    csv: Annotated[Path | None, option("Also write the board as a flat table.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown.")] = False,
    as_json: Json = False,
) -> None:
    """Rank many models, with intervals that hold for all at once.

    \b
    troth leaderboard runs.jsonl --by model --case id --value score --objective maximize
    troth leaderboard churn.csv --truth churned --metric auc
    """
    from troth.cli.reports import terminal_settings
    from troth_reports.leaderboard import output

    refuse_overwriting([html, csv], files)
    options = context.params
    with progress("Ranking"):
        from troth.local.leaderboard.table import rank_table

        bound = {"truth": truth, "entity": entity, "weight": weight, "holds": shared.held(holds)}
        board = rank_table(
            shared.table_of(files, options),
            shared.long_layout(options),
            {name: given for name, given in bound.items() if given},
            model or (),
            shared.settings_of(options),
            shared_cases=shared_cases,
        )
    if html:
        save(html, output.leaderboard_html(board).encode())
    if csv:
        save(csv, output.leaderboard_csv(board))
    if as_json:
        print_json(board)
    elif markdown:
        echo(output.leaderboard_markdown(board))
    else:
        echo(output.leaderboard_text(board, **terminal_settings()))
