"""`troth holdout`."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

import troth
from troth.cli.options import Json
from troth.cli.output import echo, show, show_list
from troth_contracts.errors import FailedPrecondition, NotFound
from troth_reports.formatting import timestamp
from troth_reports.verdict.standing import earlier_looks

Holdout = Annotated[str, typer.Argument(help="A holdout id, or a dataset's name or id.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="See and record who has looked at outcomes.", no_args_is_help=True)
    group.command()(history)
    group.command()(record_look)
    app.add_typer(group, name="holdout")


def history(holdout: Holdout, as_json: Json = False) -> None:
    """List every access to a holdout's outcomes, newest first, and earlier looks that count."""
    with troth.Client() as client:
        accesses = client.holdout_accesses(holdout)
        standings = [it.standing for it in reversed(accesses) if it.partition == "test"]
        if not (standings or as_json):
            with suppress(NotFound, FailedPrecondition):  # It names no dataset that is ready.
                standings = [client.outlook(holdout).standing]
    show_list(
        accesses,
        ["#", "time", "actor", "partition", "purpose", "seen before", "for"],
        lambda it: (
            it.ordinal,
            timestamp(it.created_at),
            it.actor,
            it.partition,
            it.purpose + " (outside)" * it.outside + " (no figure: not a look)" * it.returned,
            f"{it.standing.seen_share:.0%}",
            it.job_id or (it.note and repr(it.note)),
        ),
        as_json=as_json,
    )
    looks = {it.access_id: it for each in standings for it in each.earlier_looks or ()}
    if looks and not as_json:
        echo("\n".join(["", *earlier_looks(list(looks.values()))]))


def record_look(
    holdout: Holdout,
    note: Annotated[str, typer.Option(help="Who saw what. Every reader can see this, for good.")],
    purpose: Annotated[
        Literal["development", "tuning", "verification"], typer.Option(help="Why they looked.")
    ] = "development",
    partition: Annotated[
        Literal["train", "validation", "test"], typer.Option(help="Whose outcomes they saw.")
    ] = "test",
    as_json: Json = False,
) -> None:
    """Record that someone saw outcomes outside Troth. This cannot be undone."""
    with troth.Client() as client:
        access = client.record_look(holdout, note=note, purpose=purpose, partition=partition)
    text = f"Recorded as access {access.ordinal} of {access.holdout_id}."
    if partition == "test":
        text += " No later verdict on these targets is confirmatory."
    show(access, text, as_json=as_json)
