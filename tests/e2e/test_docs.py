"""The examples of the README and the users' pages, in reading order, on a stack of their own."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest
import typer

from tests.e2e.study import customers
from tests.stack import running_stack
from troth.cli.main import build

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/data-scientist.md", "docs/holdouts.md", "docs/subscriber.md"]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.fixture
def stack(tmp_path):
    with running_stack(tmp_path / "stack") as stack:
        yield stack


def write_the_readers_files():
    def month(seed):
        rows = customers(900, seed).rename({"left": "churned", "good": "gbdt"})
        return rows.with_columns(
            forest=pl.col("gbdt") + pl.col("noise") / 4,
            current=pl.col("current") / 3 + pl.col("noise"),
            split=pl.Series(["train", "validation", "test"] * 300),
        )

    march, april = month(3), month(4)
    march.select("customer", "churned").write_csv("holdout.csv")
    march.select("customer", "gbdt", "current").write_csv("scores.csv")
    april.select("customer", "churned", "split").write_csv("april.csv")
    april.select("customer", "gbdt", "current").write_csv("april-scores.csv")
    month(5).write_csv("may.csv")
    month(6).write_csv("june.csv")


def test_the_examples_run_as_written(cli, monkeypatch, stack):
    monkeypatch.setenv("TROTH_NATS_URL", stack.nats_url)
    write_the_readers_files()
    commands = dict.fromkeys(PAGES, 0)
    for page in PAGES:
        for language, text in BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
            if language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", text)):
                Path(named[1]).write_text(text)
            elif page == "README.md" and "troth declare" not in text:
                continue  # Installing, and what other pages' tests cover.
            elif language == "python":
                exec(compile(text, page, "exec"), {})
            elif language == "sh":
                for line in text.splitlines():
                    words = shlex.split(line, comments=True)
                    if words[:1] == ["troth"] and words[1] != "up":
                        expected = re.search(r"# exit (\d)", line)
                        cli(*words[1:], expect=int(expected[1]) if expected else 0)
                        commands[page] += 1
    assert commands["README.md"] <= 5
    assert all(commands.values()), commands


def test_the_reference_names_every_command():
    reference = (ROOT / "docs/generated/commands.md").read_text(encoding="utf-8")
    names = typer.main.get_command(build()).commands
    assert [name for name in names if not re.search(f"`troth {name}[` ]", reference)] == []
