"""`troth plan`: how many units a protocol needs."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli import column_options as shared
from troth.cli.column_options import compare_file, option
from troth.cli.options import Independent, Json
from troth.cli.output import show


def register(app: typer.Typer) -> None:
    app.command()(plan)


def plan(
    context: typer.Context,
    pilot: Annotated[
        Path | None, typer.Argument(help="A file like the test data to come, with scores.")
    ] = None,
    effect: Annotated[float | None, option("The true improvement. Default: the pilot's.")] = None,
    margin: Annotated[float | None, option("The improvement to clear. Default: 0.")] = None,
    power: Annotated[float, typer.Option(help="The wanted chance of a pass.")] = 0.8,
    alpha: Annotated[float | None, option("Default: the protocol's, or 0.05.")] = None,
    looks: Annotated[int | None, option("Default: the protocol's, or 1.")] = None,
    sequential: Annotated[
        bool | None,
        typer.Option("--sequential", help="Size a study, with --looks at growing data."),
    ] = None,
    max_units: Annotated[int | None, option("A study's size, to learn its power.")] = None,
    metric: shared.Metrics = None,
    reference_auc: Annotated[float | None, option("No pilot, auc: the reference's.")] = None,
    positive_share: Annotated[float | None, option("No pilot, auc: of the units.")] = None,
    correlation: Annotated[
        float | None, option("No pilot, auc: between the two estimates. 0 is cautious.")
    ] = None,
    discordant_share: Annotated[
        float | None, option("No pilot, accuracy: the share on which only one is right.")
    ] = None,
    sd: Annotated[float | None, option("No pilot, mean: of a unit's difference.")] = None,
    protocol: shared.Protocol = None,
    model: Annotated[
        list[str] | None, option("The model's scores in the pilot.", "[LABEL=]COL")
    ] = None,
    against: shared.Against = None,
    slices: Annotated[
        list[str] | None,
        typer.Option("--slice", help="The column of a protocol's slice.", metavar="NAME=COL"),
    ] = None,
    time: Annotated[str | None, option("For a protocol with serial dependence.", "COL")] = None,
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
    task: shared.Task = None,
    objective: shared.Objective = None,
    method: shared.Method = "bootstrap",
    threshold: shared.Threshold = None,
    payoffs: shared.Payoffs = None,
    list_size: shared.ListSize = None,
    alert_budget: shared.AlertBudget = None,
    decimal: shared.Decimal = None,
    delimiter: shared.Delimiter = None,
    encoding: shared.Encoding = None,
    sheet: shared.Sheet = None,
    as_json: Json = False,
) -> None:
    """Estimate how many units a protocol needs, from a pilot file or from assumptions.

    \b
    troth plan pilot.csv --truth churned --model new --against old --effect 0.02
    troth plan pilot.csv --protocol protocol.yaml --model new --against current=old
    troth plan --effect 0.02 --reference-auc 0.8 --positive-share 0.1 --correlation 0.7
    troth plan --effect 0.05 --discordant-share 0.2
    troth plan --effect 0.05 --discordant-share 0.2 --sequential --looks 10
    """
    from troth.client.declaration import read_declaration
    from troth.local.plan import Aim
    from troth_reports.sample_size import plan_text

    if bool(pilot) != bool(model) or bool(pilot) != bool(against or protocol):
        raise typer.BadParameter("a pilot file, --model and --against (or --protocol) go together")
    if metric and len(metric) > 1 and (effect is not None or margin is not None):
        raise typer.BadParameter("an effect is in one metric's units", param_hint="--metric")
    aim = {name: context.params[name] for name in Aim.model_fields}
    aim["metric"] = metric[0] if metric and (protocol or not pilot) else None
    if protocol and (study := read_declaration(protocol).sequential):
        declared = study.document() | {"sequential": True}
        aim |= {name: value for name, value in declared.items() if not aim[name]}
    # With a protocol, these choose what is sized, and leave its terms as they are.
    options = context.params | ({"metric": None, "alpha": None} if protocol else {})
    found = troth.plan(compare_file(pilot, options) if pilot else None, **aim)
    show(found, plan_text(found), as_json=as_json)
