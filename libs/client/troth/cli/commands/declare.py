"""`troth declare`."""

from pathlib import Path
from typing import Annotated

import typer

import troth
from troth.cli.column_options import Case, Value, Where, long_layout, option
from troth.cli.options import Json
from troth.cli.output import show
from troth_reports.formats.terminal import table
from troth_reports.formatting import timestamp


def register(app: typer.Typer) -> None:
    app.command()(declare)


def declare(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A YAML or JSON file of terms.")],
    parts_only: Annotated[
        bool,
        typer.Option(
            "--parts-only",
            help="Declare only its labels and comparators, as a before_answers protocol needs "
            "before its dataset and its comparators' scores are added.",
        ),
    ] = False,
    suite: Annotated[
        Path | None,
        option(
            "For before_answers: a long table of the comparators' answers. Its cases and their "
            "scores are added first, and pinned.",
            "FILE",
        ),
    ] = None,
    by: Annotated[str | None, option("The suite's column of scorers, if several.", "COL")] = None,
    case: Case = None,
    value: Value = None,
    where: Where = None,
    as_json: Json = False,
) -> None:
    """Declare how a model will be judged, before the data is added.

    \b
    name: churn against the current score
    provenance: production
    labels:
      - {name: churned, task: binary, classes: [No, Yes]}
    comparators: [current]
    metrics: [auc, lift@10pct]
    margins: {auc: 0.005}
    """
    layout = long_layout(context.params)
    if (layout and not suite) or (suite and parts_only):
        raise typer.BadParameter(
            "it goes with --by, --case, --value and --where, and not --parts-only",
            param_hint="--suite",
        )
    with troth.Client() as client:
        if parts_only:
            parts = client.declare_parts(file)
            rows = [(kind[:-1], *pair) for kind, ids in parts.items() for pair in ids.items()]
            show(parts, table(["declared", "name", "id"], rows), as_json=as_json)
            return
        protocol = client.declare_on_suite(file, suite, **layout) if suite else client.declare(file)
    lines = [
        f"Declared {protocol.name!r} as {protocol.protocol_id}",
        f"at {timestamp(protocol.declared_at)}, ledger position {protocol.position}.",
        f"Fingerprint: {protocol.protocol_fingerprint}",
        *(f"Note: {notice}" for notice in protocol.notices),
    ]
    if protocol.withdrawal:
        lines.append("These exact terms were withdrawn, and judge nothing new. Change their name.")
    show(protocol, "\n".join(lines), as_json=as_json)
