"""`troth gc`."""

from typing import Annotated

import typer

import troth
from troth.cli.options import Json
from troth.cli.output import show

_MOST_SHOWN = 50


def register(app: typer.Typer) -> None:
    app.command()(gc)


def gc(
    yes: Annotated[bool, typer.Option("--yes", help="Delete them. This cannot be undone.")] = False,
    as_json: Json = False,
) -> None:
    """List the blobs that nothing needs, and delete them with --yes.

    It takes an installation-wide admin. It keeps checkpoints, timestamps, every blob that a record
    needs, and whatever was written in the last seven days.
    """
    with troth.Client(timeout=3600) as client:
        found = client.gc(delete=yes)
    lines = [
        "  ".join([it.digest, f"{it.size:>13,}", f"{it.written_at:%Y-%m-%d}", *it.uploaded_as])
        for it in found.items[:_MOST_SHOWN]
    ]
    if found.count > len(lines):
        lines.append(f"And {found.count - len(lines):,} smaller ones. --json lists more.")
    amount = f"{found.count:,} blob(s), {found.size:,} bytes"
    if not found.count:
        lines.append("Every blob is needed, or was written in the last seven days.")
    elif yes:
        lines.append(f"Deleted {amount}. Backups and bucket versions still hold them.")
    else:
        lines.append(f"Nothing needs these {amount}. To delete them, run `troth gc --yes`.")
    show(found, "\n".join(lines), as_json=as_json)
