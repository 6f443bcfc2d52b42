"""troth-client, on a path that holds only the packages that it ships and declares.

`make check-client` does the same with real installations.
"""

import sys
import tomllib
from importlib.metadata import distribution

import pytest
from packaging.requirements import Requirement

from tests.light_client import PROJECT, ROOT, Light, csv_files_to_a_verdict, follow_and_verify


def link_with_dependencies(requirements, site, seen):
    for requirement in map(Requirement, requirements):
        applies = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if applies and requirement.name not in seen:
            seen.add(requirement.name)
            found = distribution(requirement.name)
            for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
                if not (site / top).exists():
                    (site / top).symlink_to(found.locate_file(top))
            link_with_dependencies(found.requires or (), site, seen)


def light_client(folder, extra=()):
    (site := folder / "site").mkdir()
    shared = PROJECT["tool"]["hatch"]["build"]["hooks"]["custom"]["shared"]
    for package in (ROOT / path for path in ["libs/client/troth", *shared]):
        (site / package.name).symlink_to(package)
    link_with_dependencies([*PROJECT["project"]["dependencies"], *extra], site, set())
    return Light([sys.executable, "-S"], folder, PYTHONPATH=str(site))


@pytest.fixture
def light(tmp_path):
    return light_client(tmp_path)


def test_it_asks_for_what_the_whole_product_asks_for():
    whole = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    own = PROJECT["project"]
    assert {*own["dependencies"], *own["optional-dependencies"]["gate"]} <= set(whole)


def test_it_takes_csv_files_to_a_verdict_then_follows_and_verifies_it(light, stack):
    follow_and_verify(light, stack, csv_files_to_a_verdict(light, stack))


EVERYTHING = """
import importlib, pkgutil, troth, troth.cli.main, troth.client, troth.local.receipts, troth.mlflow
import troth_reports
for package in (troth.cli, troth.client, importlib.import_module("troth.auditing"), troth_reports):
    for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
        importlib.import_module(module.name)

def command(*arguments):
    try:
        troth.cli.main.main(arguments)
    except SystemExit as end:
        return end.code

assert command("--help") == command("compare", "--help") == command("protocol", "list") == 0
for name in [*troth.cli.main.NOT_IN_THE_CLIENT.split(), "gate"]:
    assert command(name) == 3

client = troth.Client("http://127.0.0.1:1", "token")
for use in (
    lambda: troth.compare, lambda: troth.plan, lambda: troth.run, lambda: troth.gate,
    lambda: client.rows("d", "test"), lambda: client.past_events("d", "test"),
    lambda: client.upload({"a": [1]}), lambda: client.receipt("m", with_inputs=True),
    lambda: importlib.import_module("troth.scoring.scorers"),
):
    try:
        use()
    except ImportError as error:
        print(error)
"""


def test_the_rest_says_in_one_line_what_to_install(light):
    lines = [line for line in light.run("-c", EVERYTHING).splitlines() if "not_installed" in line]
    assert sum("pip install ." in line for line in lines) == 12 + 4
    assert sum("pip install 'troth-client[gate]'" in line for line in lines) == 1 + 5


def test_the_gate_extra_is_enough_for_the_gate(tmp_path):
    light = light_client(tmp_path, PROJECT["project"]["optional-dependencies"]["gate"])
    frames = """
import pandas as pd
from troth_tables.read.typed_sources import to_polars
zoned = pd.to_datetime(["2026-01-01", None]).tz_localize("Europe/Berlin")
frame = pd.DataFrame({"text": ["a", None], "zoned": zoned, "kind": pd.Categorical(["x", None])})
frame = frame.assign(**{kind: pd.array([1, None], kind) for kind in ("Int64", "Float32")})
found = to_polars(frame, "frame")
assert found.rows() == [("a", zoned[0], "x", 1, 1.0), (None,) * 5], found
assert [str(kind) for kind in found.dtypes[3:]] == ["Int64", "Float32"]
assert found.dtypes[1].time_zone == "Europe/Berlin"
"""
    script = """
import polars as pl, troth, troth_tables.fingerprints, troth_tables.storage
pl.DataFrame({"case": range(50), "ok": [1, 0] * 25}).write_parquet("run.parquet")
pl.read_parquet("run.parquet").write_csv("run.csv", separator=";")
names = {"baseline": "base.json", "suite": "s", "dataset_version": "1"}
troth.gate.bootstrap("run.parquet", **names)
policy = {"metrics": {"ok": {"objective": "maximize"}}}
print(troth.gate.compare("run.csv", policy=policy, **names).overall)
"""
    assert light.run("-c", script) == "pass\n"
    link_with_dependencies(["pandas"], tmp_path / "site", set())  # It comes without PyArrow.
    light.run("-c", frames)


def test_two_releases_over_each_other_are_refused(light):
    for name in ("troth-0.1.0", "troth_client-0.1.0"):
        (light.folder / f"site/{name}.dist-info").mkdir()
    light.run("-c", "import troth")
    (light.folder / "site/troth-0.1.0.dist-info").rename(
        light.folder / "site/troth-0.2.0.dist-info"
    )
    assert "pip uninstall troth troth-client" in light.run("-c", "import troth", code=1)
