"""`troth trial`."""

import typer

import troth
from troth.cli.options import Dataset, Html, Json, Protocol
from troth.cli.output import progress
from troth.cli.reports import Csv, Model, NoWait, Seed, check_outputs, present


def register(app: typer.Typer) -> None:
    app.command()(trial)


def trial(
    model: Model,
    protocol: Protocol = None,
    dataset: Dataset = None,
    seed: Seed = None,
    no_wait: NoWait = False,
    html: Html = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Judge a model on the validation split, as often as you like.

    It spends no look and issues no verdict. A pass is never confirmatory, so it exits with 4.
    """
    check_outputs(html, csv, no_report="--no-wait" if no_wait else None)
    with troth.Client() as client:
        with progress(f"Trying {model}"):
            chosen = client.model(model, dataset=dataset) if dataset else model
            evaluation = client.trial(chosen, protocol, seed=seed, wait=not no_wait)
        raise present(client, evaluation, html=html, csv=csv, as_json=as_json)
