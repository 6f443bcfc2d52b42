"""`troth backup`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import troth
from troth.cli.options import Json
from troth.cli.output import ExitCode, progress, show

if TYPE_CHECKING:
    from troth_contracts.audit import Restored

group = typer.Typer(help="Back up the ledger, and restore it.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.add_typer(group, name="backup")


@group.command()
def create(
    folder: Annotated[Path, typer.Argument(help="It gets the export, its checkpoint and keys.")],
    as_json: Json = False,
) -> None:
    """Save the ledger, verified. An earlier backup in the folder is replaced only by a ledger that
    extends it. Copy the blob store afterwards."""
    from troth.auditing.backups import create_backup

    with troth.Client() as client, progress("Backing up"):
        size = create_backup(client, folder)
    text = (
        f"Saved and verified {size:,} entries in {folder}.\n"
        "Now copy the blob store, which holds the tables and reports. Keep the secrets apart."
    )
    show({"folder": str(folder), "entries": size}, text, as_json=as_json)


@group.command()
def restore(
    backup: Annotated[
        Path | None, typer.Argument(help="A backup's folder, or an export with its checkpoint.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Import the entries that the database lacks: from the backup, then from the stream. It takes
    an admin, and never removes or changes an entry."""
    from troth.auditing.backups import EXPORT

    export = backup / EXPORT if backup and backup.is_dir() else backup
    with troth.Client(timeout=6 * 3600) as client, progress("Restoring"):
        restored = client.restore_ledger(export)
    _report(restored, "Nothing that it is known to have held is missing.", as_json)


@group.command("new-origin")
def new_origin(
    reason: Annotated[str, typer.Option(help="Why the entries are lost. It goes on the ledger.")],
    as_json: Json = False,
) -> None:
    """The last resort: give up entries that no backup holds, on the record, and carry on under a
    new origin. Every watcher raises an alarm."""
    with troth.Client() as client:
        restored = client.start_new_origin(reason)
    advice = "Now run `troth rebuild` for each service. All data registered so far counts as seen."
    _report(restored, advice, as_json)


def _report(restored: "Restored", when_whole: str, as_json: bool) -> None:
    text = f"Imported {restored.imported:,} entries, and the ledger holds {restored.head:,}. "
    if restored.behind:
        text += (
            f"It is still behind, and takes no writes: {restored.behind}\n"
            "Restore a newer backup or, if there is none, run `troth backup new-origin`."
        )
    show(restored, text if restored.behind else text + when_whole, as_json=as_json)
    raise typer.Exit(ExitCode.INCONCLUSIVE if restored.behind else ExitCode.OK)
