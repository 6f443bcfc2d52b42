"""`troth erase`."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli.options import Json
from troth.cli.output import show
from troth.installation import require_gate_extra

_MOST_NAMED = 10


def register(app: typer.Typer) -> None:
    app.command()(erase)


def erase(
    entities: Annotated[list[str] | None, typer.Argument(help="Keys, exactly as written.")] = None,
    file: Annotated[Path | None, typer.Option(help="A table of keys, with a header.")] = None,
    column: Annotated[str, typer.Option(help="Its column of keys.")] = "entity",
    dataset: Annotated[
        list[str] | None, typer.Option(help="Only from this dataset. Repeat it for several.")
    ] = None,
    snapshot: Annotated[
        list[str] | None,
        typer.Option(help="Only from this snapshot, and the datasets that are built from it."),
    ] = None,
    wait: Annotated[bool, typer.Option(help="Wait until the rows are gone.")] = True,
    as_json: Json = False,
) -> None:
    """Leave entities out of all later work, and delete their rows. This cannot be undone.

    Tables are written again without them, and uploads that held them are dropped whole. Only keyed
    hashes remain. Backups and bucket versions still hold the rows.
    """
    wanted = list(entities or ())
    if file:
        require_gate_extra("--file")
        from troth_tables.bind.texts import keys
        from troth_tables.read.reader import read_table

        wanted += keys(read_table(file), column).to_list()
    if not wanted:
        raise typer.BadParameter("name the entities, or give --file")
    with troth.Client() as client:
        records = client.erase(wanted, datasets=dataset or (), snapshots=snapshot or (), wait=wait)
        touched = dict.fromkeys(id_ for record in records for id_ in record.touched or ())
        known = {it.dataset_id: f"dataset {it.name!r}" for it in client.datasets()}
        known |= {it.snapshot_id: f"snapshot {it.name!r}" for it in client.snapshots()}
    names = [known[id_] for id_ in touched][:_MOST_NAMED]
    count = sum(record.count for record in records)
    ids = ", ".join(record.erasure_id for record in records)
    lines = [f"Entities erased from later work: {count:,} ({ids})."]
    if touched:
        more = f" and {len(touched) - len(names):,} more" if len(touched) > len(names) else ""
        lines.append(f"Rows are left out of {', '.join(names)}{more}.")
    elif all(record.touched is not None for record in records):
        lines.append("No dataset or snapshot lost a row: they were left out already, or in none.")
    if all(record.status == "succeeded" for record in records):
        lines.append("Their rows are gone from the stored tables, with the uploads that held them.")
    else:
        lines.append("Their rows are being deleted. Run this again to wait until they are gone.")
    lines.append("Backups and bucket versions still hold them, until you delete those.")
    show({"items": records}, "\n".join(lines), as_json=as_json)
