"""`troth snapshot`."""

from typing import Annotated

import typer

import troth
from troth.cli import options
from troth.cli.options import Json, Limit
from troth.cli.output import progress, show, show_list
from troth_reports.formatting import timestamp


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Pin event files, to build datasets from.", no_args_is_help=True)
    group.command()(add)
    group.command("list")(list_)
    app.add_typer(group, name="snapshot")


def add(
    files: Annotated[
        list[str],
        typer.Argument(help="Files, folders, or s3://, gs:// or az:// URLs: one event a row."),
    ],
    entity: Annotated[str, typer.Option(metavar="COLUMN", help="Whose event it is.")],
    time: Annotated[str, typer.Option(metavar="COLUMN", help="When it happened.")],
    type_: Annotated[str | None, typer.Option("--type", metavar="COLUMN", help="Its kind.")] = None,
    value: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its amount.")] = None,
    name: Annotated[str | None, typer.Option(help="[default: the first file's name]")] = None,
    complete_through: Annotated[
        str | None, typer.Option(metavar="TIME", help="The files hold every event up to this.")
    ] = None,
    timezone: options.Timezone = None,
    time_unit: options.TimeUnit = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    as_json: Json = False,
) -> None:
    """Pin event files. Nothing is graded after their data ends."""
    from troth.client.uploads import table_name

    through = None
    if complete_through:
        through = options.moment(complete_through, timezone, "--complete-through", end_of_day=True)
    with troth.Client() as client, progress(f"Pinning {files[0]}"):
        snapshot = client.add_snapshot(
            [*files],
            entity=entity,
            time=time,
            type=type_,
            value=value,
            name=name or table_name(files[0]).partition(".")[0] or None,
            complete_through=through,
            timezone=timezone,
            time_unit=time_unit,
            date_format=date_format,
            decimal=decimal,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
    text = (
        f"Snapshot {snapshot.name!r} is {snapshot.snapshot_id}, "
        f"added {timestamp(snapshot.created_at)}."
        f"\n{snapshot.events:,} events of {snapshot.entities:,} entities. Nothing is graded after "
        f"{timestamp(snapshot.censor_clock, snapshot.time_unit)}."
    )
    if snapshot.calendar.zone:
        text += f" Its days are those of {snapshot.timezone}."
    if late := snapshot.events_after_censor_clock:
        text += f" Events later than that: {late:,}."
    show(snapshot, text, as_json=as_json)


def list_(limit: Limit = 50, as_json: Json = False) -> None:
    """List snapshots, newest first."""
    with troth.Client() as client:
        snapshots = client.snapshots(limit=limit)
    show_list(
        snapshots,
        ["name", "id", "events", "data ends", "added"],
        lambda it: (
            it.name,
            it.snapshot_id,
            f"{it.events:,}",
            timestamp(it.censor_clock, it.time_unit),
            timestamp(it.created_at),
        ),
        as_json=as_json,
        limit=limit,
    )
