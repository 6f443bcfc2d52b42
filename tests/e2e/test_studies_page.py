"""The walk-through of docs/studies.md: a shadow challenger, late labels, an early pass, a ship."""

import re
import shlex
from pathlib import Path
from uuid import uuid4

import troth
from tests.e2e import live
from tests.e2e.test_docs import BLOCK, ROOT


def test_the_walk_through_runs_as_written(cli, stack, monkeypatch, capsys):
    """In a project of its own, and with a month that lasts a tenth of a second."""
    monkeypatch.setenv("TROTH_NATS_URL", stack.nats_url)
    monkeypatch.setenv("TROTH_PROJECT", stack.add_project(f"shadow{uuid4().hex[:8]}"))
    rows = live.population(8000, skill=1.2)
    live.predictions(rows[:3000]).write_csv("monday.csv")
    live.predictions(rows[3000:]).write_csv("tuesday.csv")
    live.outcomes(rows).sort("churned", descending=True).write_csv("labels.csv")

    page, said = (ROOT / "docs/studies.md").read_text(encoding="utf-8"), []
    for language, text in BLOCK.findall(page):
        if language == "yaml":
            Path("challenger.yaml").write_text(text.replace("days: 30", "days: 0.000001"))
        elif language == "sh":
            said += [cli(*shlex.split(line)[1:]).out for line in text.splitlines()]
        elif language == "python":
            exec(compile(text, "studies.md", "exec"), {})

    *_, waiting, _, decided, _ = said
    assert "Look 1 awaits 2,000 outcomes" in waiting
    assert not re.search("auc|PASS", waiting, re.IGNORECASE)
    assert "confirmatory PASS" in decided
    assert capsys.readouterr().out == "Ship sha256:4f2a\n"
    study = cli("study", "show", "--json").json
    assert 1 <= len(study["looks"]) <= 4
    assert "march" in cli("study", "list").out
    assert troth.verify("march.zip", key=cli("audit", "key", "show").out.strip()).ok
