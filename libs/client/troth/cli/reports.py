"""How `evaluate`, `trial` and `report` end: the report, its files and the exit code."""

import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli.output import ExitCode, echo, print_json, show, verdict_exit
from troth.saving import refuse_overwriting, save
from troth_reports.formats.terminal import USUAL_WIDTH

if TYPE_CHECKING:
    from troth import Client
    from troth_contracts.evaluations import Evaluation
    from troth_contracts.report import Report
    from troth_reports.verdict.decision import OnRecord

Model = Annotated[str, typer.Argument(help="Its name, NAME@VERSION or id.")]
Seed = Annotated[int | None, typer.Option(min=0, help="[default: the protocol's]")]
Csv = Annotated[Path | None, typer.Option(help="Also write the results as a flat table.")]
NoWait = Annotated[bool, typer.Option("--no-wait", help="Do not wait for the report.")]


def terminal_settings() -> dict[str, Any]:
    width = shutil.get_terminal_size((USUAL_WIDTH, 24)).columns
    can_draw = (sys.stdout.encoding or "").lower().startswith("utf")
    return {"width": width, "ascii_only": not can_draw}


def print_report(report: "Report", record: "OnRecord | None" = None) -> None:
    from troth_reports.verdict.decision import UNRECORDED
    from troth_reports.verdict.terminal import report_text

    echo(report_text(report, record or UNRECORDED, **terminal_settings()))


def check_outputs(html: Path | None, csv: Path | None, *, no_report: str | None = None) -> None:
    """Before any look is spent. `no_report` names an option under which nothing would be saved."""
    if no_report and (html or csv):
        raise typer.BadParameter(
            f"there is no report to write with {no_report}",
            param_hint="--html" if html else "--csv",
        )
    refuse_overwriting([html, csv], [])


def save_report(
    report: "Report", html: Path | None, csv: Path | None, record: "OnRecord | None" = None
) -> None:
    from troth_reports.verdict.decision import UNRECORDED

    if html:
        from troth_reports.verdict.html import report_html

        save(html, report_html(report, record or UNRECORDED).encode())
    if csv:
        from troth_reports.verdict.export import report_csv

        save(csv, report_csv(report, record or UNRECORDED))


def present(
    client: "Client",
    evaluation: "Evaluation",
    *,
    html: Path | None,
    csv: Path | None,
    as_json: bool,
) -> typer.Exit:
    from troth.on_record import on_record

    if (report := evaluation.report) is None:
        if html or csv:
            echo(f"{html or csv} was not written, since there is no report yet.", err=True)
        text = f"It is running. See its report with: troth report {evaluation.report_id}"
        show(evaluation, text, as_json=as_json)
        # Exit code 0 would tell a pipeline that the model has passed.
        return typer.Exit(ExitCode.INCONCLUSIVE)
    record = on_record(client, evaluation)
    # Files go first, since a reader such as `head` may close the pipe.
    try:
        save_report(report, html, csv, record)
    except OSError:
        echo(f"The report is kept. Save it with: troth report {evaluation.report_id}", err=True)
        raise
    if as_json:
        print_json(_document(evaluation, report))
    else:
        print_report(report, record)
        echo(f"\nReport {evaluation.report_id}")
    counts = report.verdict.confirmatory and record.withdrawal is None
    return verdict_exit(report.verdict.overall, confirmatory=counts)


def present_all(client: "Client", evaluations: list["Evaluation"], *, as_json: bool) -> typer.Exit:
    """The exit code is that of a fail if there is one, and 0 only if every one would have it."""
    codes, documents = set(), []
    for number, evaluation in enumerate(evaluations):
        report = evaluation.report
        assert report
        verdict = report.verdict
        counts = verdict.confirmatory and not client.protocol(evaluation.protocol_id).withdrawal
        codes.add(verdict_exit(verdict.overall, confirmatory=counts).exit_code)
        documents.append(_document(evaluation, report))
        if not as_json:
            if number:
                echo()
            present(client, evaluation, html=None, csv=None, as_json=False)
    if as_json:
        print_json({"items": documents})
    return typer.Exit(ExitCode.FAILED if ExitCode.FAILED in codes else max(codes))


def _document(evaluation: "Evaluation", report: "Report") -> dict[str, Any]:
    """The report keeps the form that its fingerprint covers."""
    return {**evaluation.model_dump(mode="json", exclude={"report"}), "report": report.document()}
