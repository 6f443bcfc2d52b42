"""`troth marks`."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli import options
from troth.cli.column_options import FilesOrUrls
from troth.cli.options import Dataset, Json, Protocol, pairs
from troth.cli.output import echo, print_json, show

Model = Annotated[str, typer.Option(metavar="NAME[@VERSION]", help="The model that is judged.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Correct a judge with human marks.", no_args_is_help=True)
    for command in (draw, add):
        group.command()(command)
    app.add_typer(group, name="marks")


def draw(
    file: Annotated[Path, typer.Argument(help="Where to write the cases: CSV or Parquet.")],
    model: Model,
    protocol: Protocol = None,
    dataset: Dataset = None,
    as_json: Json = False,
) -> None:
    """Draw the random cases that people mark, once the judge's scores are sealed.

    The file has an empty column for each scorer. Asking again gives the same cases.
    """
    with troth.Client() as client:
        check = client.draw_human_check(client.model(model, dataset=dataset), file, protocol)
    advice = f"Wrote the cases to {file}. Fill in every mark, and seal them with `troth marks add`."
    show(check, advice, as_json=as_json)


def add(
    files: FilesOrUrls,
    model: Model,
    human: Annotated[
        list[str] | None,
        typer.Option(metavar="SCORER=COLUMN", help="The column has the scorer's name by default."),
    ] = None,
    entity: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="[default: as in the dataset]")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The target's id.")] = None,
    protocol: Protocol = None,
    dataset: Dataset = None,
    decimal: options.Decimal = None,
    delimiter: options.Delimiter = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    as_json: Json = False,
) -> None:
    """Seal the human marks of the drawn cases. Sealed marks are final."""
    with troth.Client() as client:
        sealed = client.add_marks(
            files,
            client.model(model, dataset=dataset),
            protocol,
            human=pairs(human, "--human") or None,
            entity=entity,
            target=target,
            decimal=decimal,
            delimiter=delimiter,
            encoding=encoding,
            sheet=sheet,
        )
    if as_json:
        print_json({"items": sealed})
    else:
        cases = sealed[0].counts["targets"]
        echo(f"Sealed the marks of {len(sealed)} scorers on the {cases:,} drawn cases.")
