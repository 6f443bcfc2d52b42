"""`troth dataset`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import troth
from troth.cli import options
from troth.cli.column_options import FilesOrUrls
from troth.cli.options import Json, Limit, moment, pairs
from troth.cli.output import progress, show, show_list
from troth_reports.formatting import timestamp

if TYPE_CHECKING:
    from troth_contracts.datasets import DatasetRecord

Name = Annotated[str, typer.Argument(metavar="DATASET", help="Its name or id.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Add, list and export tables of outcomes.", no_args_is_help=True)
    group.command()(add)
    group.command()(build)
    group.command("list")(list_)
    group.command("show")(show_)
    group.command()(export)
    group.command()(events)
    app.add_typer(group, name="dataset")


def _column(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="COLUMN", help=meaning)  # type: ignore[no-any-return]


def add(
    files: FilesOrUrls,
    entity: Annotated[str | None, _column("Who or what each row is about.")] = None,
    case: Annotated[str | None, _column("A long table's key: its rows are one target.")] = None,
    independent: options.Independent = False,
    label: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL[=COLUMN]",
            help="Where a label's outcomes are. [default: each of the protocol's labels, in the "
            "column of its name]",
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(help="[default: the file's name]")] = None,
    protocol: Annotated[
        str | None, typer.Option(help="Take labels, slices, weight, holdout and plan from it.")
    ] = None,
    split: Annotated[str | None, _column("train, validation or test. [default: all test]")] = None,
    anchor: Annotated[str | None, _column("The time at which each prediction is made.")] = None,
    target: Annotated[str | None, _column("A row's own id, if it has no anchor.")] = None,
    outcome_at: Annotated[str | None, _column("When the outcome happened.")] = None,
    slice_: Annotated[
        list[str] | None, typer.Option("--slice", metavar="COLUMN", help="Repeatable.")
    ] = None,
    feature: Annotated[list[str] | None, _column("For safeguards to fit on. Repeatable.")] = None,
    holdout: Annotated[
        str | None, typer.Option(help="Datasets with one holdout id share their looks.")
    ] = None,
    temporal_plan: Annotated[
        Path | None,
        typer.Option(help="A YAML file with train_end, test_end and any validation_end."),
    ] = None,
    available_at: Annotated[str | None, _column("When the outcome became known.")] = None,
    target_end: Annotated[str | None, _column("The end of the outcome's interval.")] = None,
    revision: Annotated[str | None, _column("Which revision of its target a row is.")] = None,
    weight: Annotated[str | None, _column("How much each row counts, in every metric.")] = None,
    timezone: options.Timezone = None,
    time_unit: options.TimeUnit = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    as_json: Json = False,
) -> None:
    """Add a table of outcomes. Declare the protocol that will judge it first."""
    from troth.client.uploads import table_name
    from troth_contracts.columns import TemporalPlan
    from troth_contracts.config_files import read_model

    if not (entity or case):
        raise typer.BadParameter("give it, or a long table's --case", param_hint="--entity")
    with troth.Client() as client, progress(f"Adding {files[0]}"):
        dataset = client.add_dataset(
            files,
            entity=entity,
            case=case,
            independent=independent,
            name=name,
            labels=pairs(label, "--label", bare=True),
            protocol=protocol,
            anchor=anchor,
            target=target,
            split=split,
            outcome_at=outcome_at,
            slices=slice_,
            features=feature,
            available_at=available_at,
            target_end=target_end,
            revision=revision,
            weight=weight,
            holdout_id=holdout,
            temporal_plan=read_model(temporal_plan, TemporalPlan) if temporal_plan else None,
            timezone=timezone,
            time_unit=time_unit,
            date_format=date_format,
            decimal=decimal,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
        text = _describe(client, dataset)
    if dataset.name != (name or table_name(files)).strip():
        text += "\nThese rows were added before, so they keep their first name and time."
    show(dataset, text, as_json=as_json)


def build(
    start: Annotated[str, typer.Option(metavar="TIME", help="The first instant of the window.")],
    end: Annotated[str, typer.Option(metavar="TIME", help="Its last. A date means all that day.")],
    snapshot: Annotated[str | None, typer.Argument(help="Its name or id.")] = None,
    name: Annotated[str | None, typer.Option(help="[default: the snapshot's name]")] = None,
    protocol: Annotated[
        str | None, typer.Option(help="Take labels, holdout and temporal plan from it.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(help="[default: the protocol's]")] = None,
    every: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN",
            help="Score on fixed dates from --start, such as month or 7d. [default: at each event]",
        ),
    ] = None,
    active_within: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN", help="With --every: only entities with an event this recently."
        ),
    ] = None,
    test: Annotated[float | None, typer.Option(help="A share of entities. [default: 0.2]")] = None,
    validation: Annotated[float | None, typer.Option(help="Likewise. [default: 0]")] = None,
    temporal_plan: Annotated[
        Path | None,
        typer.Option(help="A YAML file with train_end, test_end and any validation_end."),
    ] = None,
    observed: Annotated[
        list[str] | None, typer.Option(metavar="LABEL=FILE", help="A label's observations.")
    ] = None,
    observed_columns: Annotated[
        tuple[str, str, str], typer.Option(metavar="ENTITY TIME VALUE", help="Their columns.")
    ] = ("entity", "time", "value"),
    holdout: Annotated[
        str | None, typer.Option(help="Datasets with one holdout id share their looks.")
    ] = None,
    timezone: options.Timezone = None,
    date_format: options.DateFormat = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return once it is queued.")] = False,
    as_json: Json = False,
) -> None:
    """Build a dataset from a snapshot's events. Declare the protocol that will judge it first."""
    from troth_contracts.columns import TemporalPlan
    from troth_contracts.config_files import read_model

    window = moment(start, timezone, "--start"), moment(end, timezone, "--end", end_of_day=True)
    with troth.Client() as client, progress("Building") as update:
        dataset = client.build_dataset(
            snapshot,
            start=window[0],
            end=window[1],
            name=name,
            labels=label or (),
            protocol=protocol,
            every=every,
            active_within=active_within,
            test=test,
            validation=validation,
            temporal_plan=read_model(temporal_plan, TemporalPlan) if temporal_plan else None,
            observations=pairs(observed, "--observed"),
            observation_columns=observed_columns,
            holdout_id=holdout,
            wait=not no_wait,
            on_progress=lambda doing: update(f"Building: {doing}"),
            timezone=timezone,
            date_format=date_format,
        )
        text = "\n".join([_describe(client, dataset), *_left_out(dataset)])
    show(dataset, text, as_json=as_json)


def _left_out(dataset: "DatasetRecord") -> list[str]:
    from troth_contracts.event_data import Manifest

    if dataset.manifest is None:
        return []
    manifest = Manifest.model_validate(dataset.manifest, extra="ignore")
    clock = timestamp(manifest.censor_clock, manifest.time_unit)
    lines = [f"Nothing is graded after {clock}, where the data ends."]
    for label_id, counts in manifest.label_counts.items():
        told = ", ".join(f"{n:,} {what.replace('_', ' ')}" for what, n in counts if n)
        lines.append(f"{manifest.labels[label_id].name}: {told}.")
    return lines


def list_(limit: Limit = 50, as_json: Json = False) -> None:
    """List datasets, newest first."""
    with troth.Client() as client:
        datasets = client.datasets(limit=limit)
    show_list(
        datasets,
        ["name", "id", "status", "rows", "holdout", "added"],
        lambda it: (
            it.name,
            it.dataset_id,
            it.status,
            it.counts and f"{it.counts.rows:,}",
            it.holdout_id,
            timestamp(it.created_at),
        ),
        as_json=as_json,
        limit=limit,
    )


def show_(name: Name, as_json: Json = False) -> None:
    """Show a dataset, and whether its test outcomes are still unseen."""
    with troth.Client() as client:
        dataset = client.dataset(name)
        text = _describe(client, dataset)
        if dataset.status == "ready":
            fresh = client.outlook(dataset).fresh
            text += f"\nIts test outcomes {'are unseen' if fresh else 'have been looked at'}."
    show(dataset, text, as_json=as_json)


def export(
    name: Name,
    output: Annotated[Path, typer.Argument(help="A .csv or .parquet file.")],
    split: Annotated[Literal["train", "validation", "test"], typer.Option(help="Which rows.")],
    outcomes: Annotated[
        bool,
        typer.Option("--outcomes", help="Include test outcomes, which spends the holdout."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Save one split's rows. Test rows come without their outcomes."""
    with troth.Client() as client, progress(f"Exporting {name}"):
        client.export_rows(name, split, output, outcomes=outcomes)
    show({"path": str(output)}, f"Wrote the {split} rows to {output}", as_json=as_json)


def events(
    name: Name,
    output: Annotated[Path, typer.Argument(help="A .csv or .parquet file.")],
    split: Annotated[Literal["train", "validation", "test"], typer.Option(help="Which targets.")],
    max_events: Annotated[
        int | None, typer.Option(min=1, help="Keep only each target's latest events.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Save each target's own past events, for a model that makes its own features."""
    with troth.Client() as client, progress(f"Exporting {name}"):
        client.export_past_events(name, split, output, max_events=max_events)
    show({"path": str(output)}, f"Wrote the {split} targets' events to {output}", as_json=as_json)


def _describe(client: "troth.Client", dataset: "DatasetRecord") -> str:
    lines = [
        f"Dataset {dataset.name!r} is {dataset.dataset_id}, added {timestamp(dataset.created_at)}."
    ]
    if not (counts := dataset.counts):
        return f"{lines[0]}\nStatus: {dataset.status} {dataset.reason or ''}".rstrip()
    used = filter(counts.splits.get, ("train", "validation", "test", "excluded"))
    splits = ", ".join(f"{counts.splits[split]:,} {split}" for split in used)
    lines.append(f"{counts.rows:,} rows of {counts.entities:,} entities: {splits}.")
    column = f" in the column {dataset.columns.entity!r}" if dataset.columns else ""
    lines.append(f"The unit is the entity{column}.")
    if dataset.weight_column:
        lines.append(f"Rows are weighted by the column {dataset.weight_column!r}.")
    lines += [f"Excluded as {why}: {rows:,}." for why, rows in counts.exclusions.items() if rows]
    lines += [
        f"Test targets with no outcome for {client.label(label).label.name}: {rows:,}."
        for label, rows in counts.unlabelled.items()
        if rows
    ]
    return "\n".join(lines)
