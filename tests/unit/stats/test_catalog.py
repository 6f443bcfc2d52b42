import copy
import re
import subprocess
import sys
from pathlib import Path

import pytest

import troth
from tests.unit.stats import literal as twins
from tests.unit.stats.literal import TWINS, literal, problem
from troth_contracts.errors import TrothError
from troth_metrics import builtin
from troth_metrics.catalog import METRICS, metric
from troth_metrics.scored import MetricSettings
from troth_stats.analysis import point

MANUAL = (Path(__file__).parents[3] / "docs/extending.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", MANUAL.split("## Add a metric")[1], re.S)[:4]


@pytest.fixture
def extended(monkeypatch):
    """The catalog and the twins, with the manual's examples added."""
    for name, held in vars(METRICS).items():
        monkeypatch.setattr(METRICS, name, copy.copy(held))
    for source, twin in (EXAMPLES[:2], EXAMPLES[2:]):
        exec(source, {})
        for template, function in eval(f"{{{twin}}}", vars(twins)).items():
            monkeypatch.setitem(TWINS, template, function)


@pytest.mark.parametrize(
    ("name", "task"),
    [("npv", "binary"), ("within@0.5", "regression"), ("within@2", "regression")],
)
def test_the_manual_s_metrics_are_judged_and_equal_their_twins(extended, name, task):
    sample, scorers = problem(task)
    result = troth.compare(
        sample.truth, scorers["a"], {"old": scorers["c"]}, metrics=[name], task=task
    )
    (found,) = result.report.verdict.criteria
    assert found.model == pytest.approx(literal(name, sample.truth, scorers["a"], MetricSettings()))
    assert found.ci[0] < found.improvement < found.ci[1]


def test_one_file_adds_a_metric_and_its_traits_load_no_numeric_library(tmp_path):
    (tmp_path / "negative_predictive_value.py").write_text(EXAMPLES[0])
    program = (
        f"import sys, {builtin.__name__} as builtin; builtin.__path__.append({str(tmp_path)!r})\n"
        "import troth_domain.terms\n"
        "assert troth_domain.terms.METRICS['npv'].at_threshold\n"
        "assert not {'numpy', 'numba', 'polars', 'troth_stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "name",
    [
        "ndcg@10pct",
        "lift@05pct",
        "lift@5.0pct",
        "lift@pct",
        "within@0",
        "within@0.50",
        "within@2.0",
    ],
)
def test_an_unknown_name_falls_through_to_no_other_metric(extended, name):
    sample, scorers = problem("binary")
    with pytest.raises(KeyError):
        point(sample, scorers["a"], name)
    with pytest.raises(KeyError):
        literal(name, sample.truth, scorers["a"])
    with pytest.raises(TrothError, match="no metric"):
        troth.compare(sample.truth, scorers["a"], {"old": scorers["c"]}, metrics=[name])


def test_a_metric_with_no_twin_borrows_none(extended):
    sample, scorers = problem("binary")
    metric("ndcg@10pct", "binary", top_percent=10)(METRICS["auc"].compute)
    with pytest.raises(KeyError):
        literal("ndcg@10pct", sample.truth, scorers["a"])


@pytest.mark.parametrize("name", ["auc", "lift@5pct", "within@7"])
def test_a_name_is_registered_once(extended, name):
    with pytest.raises(ValueError, match="twice"):
        metric(name, "binary")(METRICS["auc"].compute)


def test_the_schema_s_pattern_takes_a_family_s_unlisted_members(extended):
    pattern = METRICS.patterns()[-1]
    assert (bool(re.match(pattern, "within@0.25")), re.match(pattern, "within@x")) == (True, None)


def test_the_manual_lists_every_family_of_metrics():
    page = (Path(__file__).parents[3] / "docs/metrics.md").read_text(encoding="utf-8")
    listed = {METRICS[name].template for name in re.findall("`([^`]+)`", page) if name in METRICS}
    assert listed == {entry.template for entry in METRICS.values()}


def test_every_metric_says_what_it_is():
    assert [name for name, entry in METRICS.items() if not entry.meaning] == []
