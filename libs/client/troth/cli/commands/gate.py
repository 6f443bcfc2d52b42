"""troth gate: bootstrap, compare, promote and rollback."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from troth.cli.options import Json, pairs
from troth.cli.output import ExitCode, echo, show

if TYPE_CHECKING:
    from troth.gate import Written

ResultsFile = Annotated[
    list[Path],
    typer.Argument(
        metavar="RESULTS", help="A table, a harness's output or JUnit XML: a file, folder or glob."
    ),
]
BaselineFile = Annotated[Path, typer.Option(help="The baseline's file.")]
Suite = Annotated[str, typer.Option(help="The suite's name.")]
Version = Annotated[str, typer.Option(help="The version of the cases that were run.")]
Case = Annotated[str, typer.Option(help="The column that names a table's cases.")]
By = Annotated[str | None, typer.Option(help="A table's column of models. --model chooses one.")]
Value = Annotated[str | None, typer.Option(help="The only column to measure.")]
Where = Annotated[list[str] | None, typer.Option(metavar="COL=VALUE", help="Keep these rows.")]
Decimal = Annotated[str | None, typer.Option(help="A table's decimal mark, if it is ambiguous.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Said = Annotated[str | None, typer.Option(help="Provenance: shown when it changes.")]
Recordings = Annotated[Path | None, typer.Option(help="Provenance: replayed files, to digest.")]
Metrics = Annotated[list[str] | None, typer.Option(help="Keep only these metrics.")]
Quarantine = Annotated[list[str] | None, typer.Option(metavar="CASE", help="Never compare it.")]
Record = Annotated[bool, typer.Option(help="Record this on the server, if one is configured.")]


def _run_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """What bootstrap, compare and promote have in common, as the Python API takes it."""
    from troth.gate import Provenance, recordings_digest
    from troth_contracts.columns import ReadOptions

    said = {name: given[name] or None for name in ("agent_version", "prompt_version", "model")}
    digest = given["recordings"] and recordings_digest(Path(given["recordings"]))
    same = ("results", "baseline", "suite", "dataset_version", "by", "case", "value", "record")
    return {name: given[name] for name in same} | {
        "model": said["model"] if given["by"] else None,
        "where": pairs(given["where"], "--where"),
        "options": ReadOptions(decimal=given["decimal"], sheet=given["sheet"]),
        "provenance": Provenance(**said, recordings_digest=digest),
    }


def _actions_run_url() -> str | None:
    names = ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID")
    parts = [os.environ.get(name) for name in names]
    return "{}/{}/actions/runs/{}".format(*parts) if all(parts) else None


def _show_written(written: "Written", path: Path, as_json: bool) -> None:
    from troth_reports.gate.terminal import baseline_text

    text = baseline_text(str(path), written.baseline.header, written.notes, written.digest)
    show(written.document(), text, as_json=as_json)


def bootstrap(
    context: typer.Context,
    results: ResultsFile,
    baseline: BaselineFile,
    suite: Suite,
    dataset_version: Version,
    metric: Metrics = None,
    quarantine: Quarantine = None,
    by: By = None,
    case: Case = "case",
    value: Value = None,
    where: Where = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    agent_version: Said = None,
    prompt_version: Said = None,
    model: Said = None,
    recordings: Recordings = None,
    record: Record = True,
    as_json: Json = False,
) -> None:
    """Make a suite's first baseline from results that you trust."""
    from troth import gate

    run = _run_arguments(context.params)
    written = gate.bootstrap(**run, metrics=metric or (), quarantine=quarantine or ())
    _show_written(written, baseline, as_json)


def compare(
    context: typer.Context,
    results: ResultsFile,
    baseline: BaselineFile,
    suite: Suite,
    dataset_version: Version,
    policy: Annotated[Path, typer.Option(help="The metrics and their tolerances, as YAML.")],
    comment: Annotated[Path | None, typer.Option(help="Write the result as Markdown.")] = None,
    run_url: Annotated[
        str | None, typer.Option(help="The run to link. GitHub Actions' own is the default.")
    ] = None,
    by: By = None,
    case: Case = "case",
    value: Value = None,
    where: Where = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    agent_version: Said = None,
    prompt_version: Said = None,
    model: Said = None,
    recordings: Recordings = None,
    record: Record = True,
    as_json: Json = False,
) -> None:
    """Compare results with the baseline. Exits 0 on pass or warn, 1 on fail, 3 if refused."""
    from troth import gate
    from troth.saving import refuse_overwriting, save
    from troth_contracts.refusals import as_refusal
    from troth_reports.gate.comment import render_refusal
    from troth_reports.gate.terminal import result_text

    run_url = run_url or _actions_run_url()
    refuse_overwriting([comment], [*results, baseline, policy])
    try:
        result = gate.compare(**_run_arguments(context.params), policy=policy, run_url=run_url)
    except Exception as error:
        if comment and (refusal := as_refusal(error)):
            save(comment, render_refusal(suite.strip(), refusal, run_url).encode())
        raise
    if comment:
        save(comment, gate.render_comment(result, run_url).encode())
    if as_json:
        typer.echo(result.model_dump_json(indent=2, ensure_ascii=True).encode())
    else:
        echo(result_text(result))
    raise typer.Exit(ExitCode.FAILED if result.overall == "fail" else ExitCode.OK)


def promote(
    context: typer.Context,
    results: ResultsFile,
    baseline: BaselineFile,
    suite: Suite,
    dataset_version: Version,
    reset: Annotated[
        bool, typer.Option("--reset", help="Forget the promoted runs, and start from this one.")
    ] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(help="A table's column of models. With --reset, the last is who decided."),
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why.")] = None,
    metric: Metrics = None,
    quarantine: Quarantine = None,
    release: Annotated[
        list[str] | None, typer.Option(metavar="CASE", help="End its quarantine.")
    ] = None,
    policy: Annotated[
        Path | None, typer.Option(help="Cases that this policy quarantines may be absent.")
    ] = None,
    case: Case = "case",
    value: Value = None,
    where: Where = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    agent_version: Said = None,
    prompt_version: Said = None,
    model: Said = None,
    recordings: Recordings = None,
    record: Record = True,
    as_json: Json = False,
) -> None:
    """Make these results the baseline. The old one is kept as NAME.previous.json."""
    from troth import gate

    columns = list(by or ())
    who = columns.pop() if columns and (reset or reason) else None
    if not reset == bool(who) == bool(reason):
        raise typer.BadParameter("--reset, --by and --reason go together: give all three or none")
    if len(columns) > 1:
        raise typer.BadParameter("give one column of models", param_hint="--by")
    written = gate.promote(
        **_run_arguments(context.params | {"by": columns[0] if columns else None}),
        reset=gate.Reset(by=who, reason=reason) if who and reason else None,
        metrics=metric or (),
        quarantine=quarantine or (),
        release=release or (),
        policy=policy,
    )
    _show_written(written, baseline, as_json)


def rollback(baseline: BaselineFile, record: Record = True, as_json: Json = False) -> None:
    """Undo the last promotion."""
    from troth import gate

    _show_written(gate.rollback(baseline=baseline, record=record), baseline, as_json)


def post_comment(
    file: Annotated[Path, typer.Argument(help="What `compare --comment` wrote.")],
    pull_request: Annotated[int, typer.Option(min=1, help="The pull request's number.")],
    repository: Annotated[str, typer.Option(envvar="GITHUB_REPOSITORY", help="OWNER/NAME.")],
    api_url: Annotated[str, typer.Option(envvar="GITHUB_API_URL", help="GitHub's REST API.")],
    author: Annotated[str, typer.Option(help="Whose token it is.")] = "github-actions[bot]",
    as_json: Json = False,
) -> None:
    """Put the comment on a pull request with GITHUB_TOKEN, or edit the one that is there."""
    from troth.gate import github

    if not (token := os.environ.get("GITHUB_TOKEN", "").strip()):
        raise typer.BadParameter("set GITHUB_TOKEN")
    url = github.post_comment(
        file.read_text(encoding="utf-8"),
        api_url=api_url,
        repository=repository,
        pull_request=pull_request,
        token=token,
        author=author,
    )
    show({"url": url}, url, as_json=as_json)


def register(app: typer.Typer) -> None:
    group = typer.Typer(help="Stop regressions in CI, against a baseline.", no_args_is_help=True)
    for command in (bootstrap, compare, promote, rollback, post_comment):
        group.command()(command)
    app.add_typer(group, name="gate")
