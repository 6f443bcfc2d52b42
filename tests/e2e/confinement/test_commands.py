"""Every command, as a member of another project."""

import json
import shlex
from pathlib import Path
from string import Template

import typer

from tests.tour import FILES, in_this_process
from troth.cli.main import build

ASK_NO_SERVER = {
    *("compare", "plan", "demo", "up", "serve", "migrate", "rebuild", "token", "verify"),
    *("secrets new", "secrets nats-users", "secrets env-file", "gate post-comment"),
    *("audit key new", "audit key rotate", "audit key retire", "leaderboard"),
}
ONLY_POST_A_RECORD = {"run", "gate bootstrap", "gate compare", "gate promote", "gate rollback"}
"""They read nothing from a server, and the test of the routes posts what they post."""

LINES = """
audit attempts --protocol $protocol_id
audit attempts --model $name
audit checkpoint
audit events --actor $actor
audit events --mentions $dataset_id
audit events
audit export ledger.jsonl
audit key show
audit lineage $report_id
audit state --subject $model_id
audit tail --limit 1 --after 0
audit timeline $name
audit timeline $protocol_id
audit watch kept.checkpoint --key ledger.key --once
backtest $model_id
backtest --slot $slot
backtests $backtest_id
backtests
backup create backup
backup new-origin --reason None
backup restore
baselines bypasses --by $by
baselines list --suite $suite
baselines quarantined $quarantine_id
baselines quarantines
baselines results --bypass $bypass_id
baselines runs
bundle add $model_id
bundle list
cancel $backtest_id
cancel $injection_test_id
console
dataset add rows.csv --entity customer --label left --protocol $protocol_id
dataset build $snapshot_id --start 2026-01-01 --end 2026-03-01 --test 0.5 --timezone UTC
dataset events $dataset_id events.csv --split test
dataset export $dataset_id out.csv --split test --outcomes
dataset list
dataset show $dataset_id
declare terms.json
erase somebody --dataset $dataset_id
evaluate $model_id
harness fixture.yaml --protocol $protocol_id --bundle $bundle_id
gc --yes
holdout history $dataset_id
holdout record-look $dataset_id --note Seen
marks add rows.csv --model $model_id
marks draw out.csv --model $model_id
model add another --dataset $dataset_id
model list --dataset $dataset_id
project add $name
project list
protocol list
protocol show $protocol_id
protocol withdraw $protocol_id --reason Mine
receipt $report_id
report $report_id
report
score --bundle $bundle_id --with scorer.py:score
scores add rows.csv --model $model_id
scores list --dataset $dataset_id
slot activate production $bundle_id
slot history $slot
slot list
slot list --project $name
slot rollback $slot
snapshot add rows.csv --entity customer --time day --timezone UTC
snapshot list
study list
study outcomes $study_id rows.csv --entity customer
study predict $study_id rows.csv --entity customer
study show $study_id
study show $name
study start another --protocol $protocol_id --model m
study stop $study_id
trial $model_id
watch --protocol $protocol_id --count 1
watch --count 1
""".strip().splitlines()


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name


def test_every_command_is_tried():
    every = set(commands(typer.main.get_command(build())))
    tried = {name for name in every for line in LINES if f"{line} ".startswith(f"{name} ")}
    assert every - tried == ASK_NO_SERVER | ONLY_POST_A_RECORD


def test_no_command_shows_or_changes_anything_of_another_project(
    outsider, cli, monkeypatch, subtests
):
    monkeypatch.setenv("TROTH_TOKEN", outsider.own.token)
    for name in ("fixture.yaml", "scorer.py"):
        Path(name).write_text(FILES[name].replace("ENTITIES", "50"))
    Path("rows.csv").write_text("customer,left,day\na,Yes,2026-01-01\nb,No,2026-01-02\n")
    Path("ledger.key").write_text(cli("audit", "key", "show").out)
    terms = {"name": "terms", "provenance": "fixture", "metrics": ["auc"], "arms": ["prevalence"]}
    Path("terms.json").write_text(json.dumps(terms | {"labels": [{"name": "l", "task": "binary"}]}))
    for line in map(Template, LINES):

        def run(values, line=line):
            return in_this_process(shlex.split(line.substitute(values)))

        with subtests.test(line=line.template):
            if keys := line.get_identifiers():
                code, output = outsider.learns_nothing(run, *keys)
            else:
                answer = run({})
                code, output = outsider.learns_nothing(lambda _, answer=answer: answer)
            assert code in (0, 3), output
            assert "Traceback" not in output
    assert not {"ledger.jsonl", "out.csv", "events.csv"} & {p.name for p in Path().rglob("*")}
