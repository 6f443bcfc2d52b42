"""The examples of docs/language-models.md, in reading order, in a project of their own."""

import re
import shlex
from pathlib import Path

import polars as pl

from tests.e2e.study import unique
from tests.e2e.test_docs import BLOCK, ROOT
from tests.unit.client.gate.test_harnesses import save
from tests.unit.client.local.test_long_tables import samples

SKILLS = {"current": 0, "tuned": 1, "small": -1, "large": 2.5, "distilled-v2": 2}


def write_the_readers_logs(suite):
    rows = samples(120, 3, int(suite[-8:], 16), **SKILLS)
    rows = rows.with_columns(epoch=pl.int_range(1, pl.len() + 1).over("model", "id"))
    for (model,), own in rows.group_by("model"):
        scored = [
            {"id": f"{suite}-{case}", "epoch": epoch, "scores": {"match": {"value": "IC"[score]}}}
            for _, case, score, epoch in own.rows()
        ]
        about = {"task": "support", "model": model, "config": {"epochs": 3}}
        folder = "candidates" if SKILLS[model] >= 2 else "logs"
        save(f"{folder}/{model}.json", {"status": "success", "eval": about, "samples": scored})


def test_the_page_runs_as_written(cli, client, monkeypatch):
    project = unique("page")
    client.add_project(project)
    monkeypatch.setenv("TROTH_PROJECT", project)
    write_the_readers_logs(project)
    printed = ""
    for language, text in BLOCK.findall((ROOT / "docs/language-models.md").read_text("utf-8")):
        if language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", text)):
            Path(named[1]).write_text(text)
        elif language == "python":
            exec(compile(text, "language-models.md", "exec"), {})
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                expected = re.search(r"# exit (\d)", line)
                words = shlex.split(line, comments=True)[1:]
                printed += cli(*words, expect=int(expected[1]) if expected else 0).out
    assert "tuned is the best" in printed
    assert printed.count("Pass (confirmatory)") >= 2
