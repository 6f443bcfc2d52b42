"""`troth backtest` and `troth backtests`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import troth
from troth.cli import options
from troth.cli.options import (
    Anyway,
    Bundle,
    Html,
    Json,
    Limit,
    Protocol,
    Slot,
    With,
    scoring,
)
from troth.cli.output import ExitCode, echo, progress, show, show_list
from troth.cli.reports import check_outputs
from troth.saving import save
from troth_reports.formatting import timestamp
from troth_reports.jobs import why_failed

if TYPE_CHECKING:
    from troth_contracts.backtests import Backtest


def register(app: typer.Typer) -> None:
    app.command()(backtest)
    app.command()(backtests)


def backtest(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="Its id or NAME[@VERSION].")
    ] = None,
    bundle: Bundle = None,
    slot: Slot = None,
    protocol: Protocol = None,
    full_book: Annotated[
        bool, typer.Option("--full-book", help="Score every entity afresh, after the window.")
    ] = False,
    cutoff: Annotated[
        list[str] | None, typer.Option(metavar="TIME", help="2 to 1,000 of them.")
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(
            metavar="SPAN",
            help="Between cutoffs: 7d, month, or anchor for each anchor. [default: for a replay, "
            "a day]",
        ),
    ] = None,
    counting: Annotated[
        Literal["timely", "any_earlier"], typer.Option(help="Which alerts count.")
    ] = "timely",
    useful_within_days: Annotated[
        float | None,
        typer.Option(
            help="An alert is timely if the outcome follows within this. [default: the label's "
            "horizon, or its longest wait]"
        ),
    ] = None,
    alert_at: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SCORER=SCORE",
            help="Alert from this score, in place of a budget. Give one for `model` and for each "
            "comparator.",
        ),
    ] = None,
    with_: With = None,
    timezone: options.Timezone = None,
    anyway: Anyway = False,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Return once it is queued.")] = False,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Show how much earlier than each reference a model would have alerted, and at what cost.

    This is a look at the holdout, so evaluate first. The full book needs new scores:
    give --with, or run `troth score` elsewhere.
    """
    if [model, bundle, slot].count(None) != 2:
        raise typer.BadParameter("give exactly one of MODEL, --bundle and --slot")
    check_outputs(html, None, no_report="--no-wait" if no_wait else None)
    cutoffs = [options.moment(text, timezone, "--cutoff") for text in cutoff or ()]
    thresholds = _thresholds(alert_at)
    if full_book and not (with_ or no_wait):
        echo("The full book waits for its scores. Run `troth score` for this bundle.", err=True)
    with troth.Client() as client, progress("Backtesting") as update:
        job = client.backtest(
            model,
            protocol,
            bundle=bundle,
            slot=slot,
            engine="full_book_out_of_time" if full_book else "test_anchors",
            cutoffs=cutoffs,
            every=every,
            counting=counting,
            useful_within_days=useful_within_days,
            alert_at=thresholds,
            scoring=scoring(with_),
            anyway=anyway,
            wait=not no_wait,
            on_progress=lambda doing: update(f"Backtesting: {doing}"),
        )
    _present(job, html, as_json)


def _thresholds(values: list[str] | None) -> dict[str, float] | None:
    """A score alone is the model's."""
    named = [value if "=" in value else f"model={value}" for value in values or ()]
    try:
        return {name: float(at) for name, at in options.pairs(named, "--alert-at").items()} or None
    except ValueError:
        raise typer.BadParameter("write it as model=0.5", param_hint="--alert-at") from None


def backtests(
    backtest_id: Annotated[str | None, typer.Argument(help="Show this one.")] = None,
    limit: Limit = 50,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """List backtests, newest first, or show one."""
    from troth.client.jobs import doing

    check_outputs(html, None, no_report=None if backtest_id else "no backtest named")
    with troth.Client() as client:
        if backtest_id:
            return _present(client.backtest_by_id(backtest_id), html, as_json)
        jobs = client.backtests(limit=limit)
    return show_list(
        jobs,
        ["id", "engine", "of", "asked", "status"],
        lambda it: (
            it.backtest_id,
            it.engine,
            it.bundle_id or it.model_id,
            timestamp(it.created_at),
            it.reason or doing(it),
        ),
        as_json=as_json,
        limit=limit,
    )


def _present(job: "Backtest", html: Path | None, as_json: bool) -> None:
    from troth.client.jobs import doing
    from troth_reports.backtest.terminal import backtest_text

    if job.report is None:
        if html:
            echo(f"{html} was not written, since there is no report.", err=True)
        state = f"failed. {why_failed(job.reason)}" if job.status == "failed" else doing(job)
        show(job, f"Backtest {job.backtest_id}: {state}", as_json=as_json)
        unfinished = ExitCode.INCONCLUSIVE if html else ExitCode.OK
        raise typer.Exit(ExitCode.REFUSED if job.status == "failed" else unfinished)
    # The file goes first, since a reader such as `head` may close the pipe.
    if html:
        from troth_reports.backtest.html import backtest_html

        save(html, backtest_html(job.report).encode())
    as_stored = job.model_dump(mode="json", exclude={"report"}) | {"report": job.report.document()}
    show(as_stored, backtest_text(job.report), as_json=as_json)
