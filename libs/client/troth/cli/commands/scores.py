"""`troth scores`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import troth
from troth.cli import options
from troth.cli.column_options import FilesOrUrls, Holds, Where, held, option
from troth.cli.names import names_of
from troth.cli.options import Dataset, Json, Limit, pairs
from troth.cli.output import echo, print_json, progress, show_list
from troth_reports.formatting import timestamp

if TYPE_CHECKING:
    from troth.client.scorers import Binding


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Seal and list scores.", no_args_is_help=True)
    group.command()(add)
    group.command("list")(list_)
    app.add_typer(group, name="scores")


def add(
    files: FilesOrUrls,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[@VERSION][=COLUMN]",
            help="A model, which is registered if it is new. The column has its name by default.",
        ),
    ] = None,
    comparator: Annotated[
        list[str] | None, typer.Option(metavar="NAME[=COLUMN]", help="A declared comparator.")
    ] = None,
    entity: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="[default: as in the dataset]")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The target's id.")] = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="When the score was given. [default: the anchor's]"),
    ] = None,
    by: Annotated[
        str | None,
        option("A long table's column of scorers. NAME=OTHER is then its name there.", "COLUMN"),
    ] = None,
    case: Annotated[
        str | None, option("A long table's key. A case's rows are averaged.", "COLUMN")
    ] = None,
    value: Annotated[
        str | None, option("A long table's values. [default: score]", "COLUMN")
    ] = None,
    where: Where = None,
    dataset: Dataset = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL=COLUMN", help="One scorer's column for each of many labels."),
    ] = None,
    probability: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[LABEL:]CLASS=COLUMN", help="One scorer's probability of each of many classes."
        ),
    ] = None,
    holds: Holds = None,
    split: Annotated[
        Literal["validation", "test"], typer.Option(help="Trials use validation scores.")
    ] = "test",
    run: Annotated[str | None, typer.Option(help="Which run, of a scorer that varies.")] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Seal the scores although targets are missing.")
    ] = False,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="For a steward: replace an author's comparator scores."),
    ] = False,
    protocol: Annotated[
        str | None,
        typer.Option(
            help="Check the scores against it before sealing them. [default: the only one that "
            "fits the dataset]"
        ),
    ] = None,
    unchecked: Annotated[
        bool, typer.Option("--unchecked", help="Check them against no protocol by default.")
    ] = False,
    timezone: options.Timezone = None,
    date_format: options.DateFormat = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    as_json: Json = False,
) -> None:
    """Seal the scores of the models and comparators in one file. Sealed scores are final.

    \b
    troth scores add scores.csv --model gbdt=p_new --comparator current=p_old
    troth scores add runs.jsonl --by model --case id --value score --model new --comparator old
    """
    from troth.client.names import name_and_version

    models = pairs(model, "--model", bare=True)
    comparators = pairs(comparator, "--comparator", bare=True)
    if not (models or comparators):
        raise typer.BadParameter("say whose scores they are", param_hint="--model or --comparator")
    if both := models.keys() & comparators.keys():
        raise typer.BadParameter(f"{min(both)!r} is the comparator's name", param_hint="--model")
    columns = [*models.values(), *comparators.values()]
    # Without `by`, one column of values would be sealed as every scorer's.
    by = by or ("model" if value and columns != [""] else None)
    if (label or probability) and columns != [""] and not by:
        raise typer.BadParameter(
            "these need exactly one scorer, with no =COLUMN", param_hint="--label, --probability"
        )
    labels, classes = _bindings(pairs(label, "--label"), pairs(probability, "--probability"))

    sealed = []
    with troth.Client() as client, progress(f"Sealing {files[0]}"):
        scorers = {name: client.comparator(name).comparator_id for name in comparators}
        uploaded = client.upload(files)
        for name in models:
            found = client.find_or_add_model(name, dataset)
            scorers[name], dataset = found.model_id, found.dataset_id
        if protocol is None and not unchecked:
            protocol = client.evident_protocol(dataset, {scorers[name] for name in comparators})
        for name, column in (models | comparators).items():
            default = name_and_version(name)[0] if name in models else name
            own = "score" if by else column or default
            scores = client.add_scores(
                uploaded,
                scorers[name],
                column=None if labels or value else classes or own,
                by=by,
                case=case,
                value=value,
                name=(column or default) if by else None,
                where=pairs(where, "--where"),
                labels=labels,
                entity=entity,
                target=target,
                as_of=as_of,
                holds=held(holds),
                dataset=dataset,
                run=run,
                split=split,
                partial=partial,
                replace=replace,
                protocol=protocol,
                timezone=timezone,
                date_format=date_format,
                decimal=decimal,
                delimiter=delimiter,
                encoding=encoding,
                sheet=sheet,
            )
            sealed.append(scores)
            if not as_json:
                # Told at once, since it stands even if the next scorer's are refused.
                answered, targets = scores.counts["answered"], scores.counts["targets"]
                echo(
                    f"Sealed {name}'s scores for {answered:,} of the {targets:,} {split} targets "
                    f"of {client.dataset(scores.dataset_id).name!r}."
                )
    if as_json:
        print_json({"items": sealed})


def _bindings(
    columns: dict[str, str], probabilities: dict[str, str]
) -> tuple[dict[str, "Binding"], dict[str, str]]:
    """Columns by label, or else the probability columns of the dataset's only label."""
    if not columns and not (probabilities and all(":" in key for key in probabilities)):
        return {}, probabilities
    by_label: dict[str, dict[str, str]] = {}
    for key, column in probabilities.items():
        label, colon, class_ = key.partition(":")
        if not colon or label in columns:
            raise typer.BadParameter(
                "write LABEL:CLASS=COLUMN, for a label with no --label", param_hint="--probability"
            )
        by_label.setdefault(label, {})[class_] = column
    return {**columns, **by_label}, {}


def list_(dataset: Dataset = None, limit: Limit = 50, as_json: Json = False) -> None:
    """List sealed score sets, newest first."""
    with troth.Client() as client:
        only = {"dataset_id": client.dataset(dataset).dataset_id} if dataset else {}
        sealed = client.scores(limit=limit, **only)
        name = {} if as_json else names_of(client, sealed, "scorer_id", "dataset_id")
    show_list(
        sealed,
        ["scorer", "dataset", "split", "run", "sealed"],
        lambda it: (
            name.get(it.scorer_id),
            name.get(it.dataset_id),
            it.split,
            it.run,
            timestamp(it.created_at),
        ),
        as_json=as_json,
        limit=limit,
    )
