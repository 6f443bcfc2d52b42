"""`troth study`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import troth
from troth.cli.options import (
    TABLE,
    DateFormat,
    Decimal,
    Delimiter,
    Encoding,
    Independent,
    Json,
    Limit,
    Protocol,
    Sheet,
    TimeUnit,
    Timezone,
    moment,
    pairs,
)
from troth.cli.output import ExitCode, echo, progress, show, show_list, verdict_exit
from troth.cli.reports import print_report
from troth_reports.formatting import timestamp
from troth_reports.study import outcome, study_text, update_text

Name = Annotated[str, typer.Argument(metavar="STUDY", help="Its name or id.")]
Entity = Annotated[
    str | None, typer.Option(help="The column of whom each row is about. [default: as at first]")
]
Anchor = Annotated[
    str | None, typer.Option(help="The column of times that tell an entity's rows apart.")
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="NAME=COLUMN", help="A scorer's or a label's column, if not its name."
    ),
]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Seal predictions now, and get a verdict as outcomes arrive.", no_args_is_help=True
    )
    group.command()(start)
    group.command()(predict)
    group.command()(outcomes)
    group.command("show")(show_study)
    group.command("list")(list_studies)
    group.command()(stop)
    app.add_typer(group, name="study")


def start(
    name: Annotated[str, typer.Argument(help="What to call the study.")],
    model: Annotated[str, typer.Option(help="NAME or NAME@VERSION. Its column has that name.")],
    protocol: Protocol = None,
    artifact_digest: Annotated[
        str | None, typer.Option(help="The image or file that a rollout will ask about.")
    ] = None,
    configuration: Annotated[
        Path | None, typer.Option(help="A YAML or JSON file, for a protocol with `candidates`.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Start a study of one model, under a protocol with `order: before_outcomes`."""
    from troth_contracts.config_files import read_config

    with troth.Client() as client:
        study = client.start_study(
            name,
            protocol,
            model=model,
            artifact_digest=artifact_digest,
            configuration=read_config(configuration) if configuration else None,
        )
    show(study, study_text(study), as_json=as_json)


def predict(
    study: Name,
    file: Annotated[str, typer.Argument(help=TABLE)],
    entity: Entity = None,
    anchor: Anchor = None,
    column: Columns = None,
    holds: Annotated[
        Literal["scores", "classes"] | None,
        typer.Option(help="What columns of whole numbers hold, if that is unclear."),
    ] = None,
    independent: Independent = False,
    timezone: Timezone = None,
    time_unit: TimeUnit = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Seal a batch of predictions, with a column for each scorer. They are final."""
    with troth.Client() as client, progress(f"Sealing {file}"):
        update = client.add_predictions(
            study,
            file,
            entity=entity,
            anchor=anchor,
            columns=pairs(column, "--column"),
            holds=holds,
            independent=independent,
            timezone=timezone,
            time_unit=time_unit,
            date_format=date_format,
            decimal=decimal,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
    show(update, update_text(update, "predictions"), as_json=as_json)


def outcomes(
    study: Name,
    file: Annotated[str | None, typer.Argument(help=TABLE)] = None,
    entity: Entity = None,
    anchor: Anchor = None,
    outcome_at: Annotated[
        str | None, typer.Option(help="The column of when each outcome happened.")
    ] = None,
    column: Columns = None,
    skip_unsealed: Annotated[
        bool,
        typer.Option("--skip-unsealed", help="Allow rows with no prediction. They never get one."),
    ] = False,
    complete_through: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Close the rows that had matured by then, for good."),
    ] = None,
    rest: Annotated[
        str | None,
        typer.Option(metavar="CLASS|unknown", help="For the closed rows that have no outcome."),
    ] = None,
    timezone: Timezone = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Supply outcomes, in any order and any number of batches. It takes a steward."""
    option = "--complete-through"
    through = complete_through and moment(complete_through, timezone, option, end_of_day=True)
    if isinstance(through, float):
        raise typer.BadParameter("give a date or a time", param_hint=option)
    with troth.Client() as client, progress("Adding outcomes"):
        update = client.add_outcomes(
            study,
            file,
            entity=entity,
            anchor=anchor,
            outcome_at=outcome_at,
            columns=pairs(column, "--column"),
            skip_unsealed=skip_unsealed,
            complete_through=through,
            rest=rest,
            timezone=timezone,
            date_format=date_format,
            decimal=decimal,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
    show(update, update_text(update, "outcomes"), as_json=as_json)


def show_study(
    study: Annotated[
        str | None, typer.Argument(help="Its name or id, if there are several.")
    ] = None,
    wait: Annotated[
        bool,
        typer.Option(
            "--wait", help="Wait for any look that is due, and exit 0 only for a confirmatory pass."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Show a study's progress and what it awaits, or once it has a verdict, its report."""
    with troth.Client() as client:
        with progress("Waiting for the study"):
            found = client.study(study, wait=wait)
        show(found, study_text(found), as_json=as_json)
        if found.status == "decided" and found.report_id and not as_json:
            from troth.on_record import on_record

            evaluation = client.evaluation(found.report_id)
            if evaluation.report:
                echo()
                print_report(evaluation.report, on_record(client, evaluation))
            echo(f"\nReport {found.report_id}")
        if wait and found.overall:
            counts = bool(found.confirmatory) and not client.protocol(found.protocol_id).withdrawal
            raise verdict_exit(found.overall, confirmatory=counts)
    if wait:
        raise typer.Exit(ExitCode.INCONCLUSIVE)


def list_studies(limit: Limit = 50, as_json: Json = False) -> None:
    """List studies, newest first."""
    with troth.Client() as client:
        found = client.studies(limit=limit)
    show_list(
        found,
        ["name", "started", "by", "rows", "looks", "status"],
        lambda it: (
            it.name,
            timestamp(it.created_at),
            it.actor,
            f"{it.rows:,} of {it.look_units[-1]:,}",
            f"{len(it.looks)} of {len(it.look_units)}",
            outcome(it),
        ),
        as_json=as_json,
        limit=limit,
    )


def stop(
    study: Name,
    reason: Annotated[str | None, typer.Option(help="Every reader can see this, for good.")] = None,
    as_json: Json = False,
) -> None:
    """End a study with no verdict. From its first look on, that is a failed attempt."""
    with troth.Client() as client:
        stopped = client.stop_study(study, reason=reason)
    show(stopped, study_text(stopped), as_json=as_json)
