"""`troth console`."""

import typer

import troth
from troth.cli.console_link import invitation
from troth.cli.options import Json
from troth.cli.output import show


def register(app: typer.Typer) -> None:
    app.command()(console)


def console(as_json: Json = False) -> None:
    """Print a one-time link that signs a browser in to the read-only console."""
    with troth.Client() as client:
        link = client.console_link()
    show({"link": link}, invitation(link), as_json=as_json)
