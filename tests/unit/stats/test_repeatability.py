import hashlib
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.unit.stats.literal import SETTINGS, TASKS, metrics_of, problem
from troth_contracts.errors import InvalidArgument
from troth_stats.analysis import analyse
from troth_stats.kernel import sums, walk, weighted, weights
from troth_stats.seeds import named_seed
from troth_stats.terms import IntervalMethod
from troth_stats.threads import cpu_limit, thread_count
from troth_stats.warming import warm


def figures(sample, scorers, metrics, **terms):
    analysis = analyse(sample, scorers, metrics, SETTINGS, IntervalMethod(**terms), seed=2**64 - 1)
    found = {metric: analysis.compare(metric, "a", "b") for metric in metrics}
    return {
        metric: (c.model, c.interval(), c.p_value, analysis.estimate(metric, "a").interval())
        for metric, c in found.items()
    }


@pytest.mark.parametrize("task", TASKS)
def test_threads_change_no_bit(task, monkeypatch):
    sample, scorers = problem(task, entities=4000, clustered=True)
    results = []
    for threads in "123":
        monkeypatch.setenv("TROTH_THREADS", threads)
        results.append(figures(sample, scorers, metrics_of(task)))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("tied", [False, True])
def test_other_scorers_and_metrics_change_no_bit(task, tied):
    sample, scorers = problem(task, clustered=True, tied=tied)
    together = figures(sample, dict(reversed(scorers.items())), metrics_of(task))
    del scorers["c"]
    for metric in metrics_of(task):
        assert figures(sample, scorers, [metric]) == {metric: together[metric]}


def test_the_order_of_an_entitys_rows_changes_no_count():
    sample, scorers = problem("binary", clustered=True, tied=True)
    order = np.lexsort((np.random.default_rng(0).random(len(sample.truth)), sample.entities))
    shuffled = replace(sample, truth=sample.truth[order]), {k: v[order] for k, v in scorers.items()}
    sums = ("log_loss", "brier", "bias", "profit")
    counts = [name for name in metrics_of("binary") if name not in sums]
    assert figures(*shuffled, counts) == figures(sample, scorers, counts)


def test_a_named_seed_is_the_start_of_a_hash():
    digest = hashlib.sha256(b'{"name":"churn","purpose":"bootstrap","root_seed":"7"}').hexdigest()
    assert named_seed(7, "churn", "bootstrap") == int(digest[:16], 16)


def test_nothing_compiles_after_warming_whatever_the_arrays_look_like():
    warm()
    loops = [sums.add_up, sums.count_cells, walk.walk, walk.find_steps]
    loops += [weights.fill_multinomial, weights.fill_moving_blocks, weights.deal]
    loops += [weighted.weigh_cells, weighted.weighted_walk, weighted.cross]
    assert all(loop.signatures for loop in loops)
    for task in TASKS:
        sample, scorers = problem(task)
        scorers["a"].flags.writeable = False
        scorers["b"] = scorers["b"].astype(np.float32)[::-1]
        figures(sample, scorers, metrics_of(task), stratify=True)
        uneven = replace(sample, weights=np.arange(len(sample.truth)) % 3)
        figures(uneven, scorers, metrics_of(task), stratify=True)
    assert [len(loop.signatures) for loop in loops] == [1] * len(loops)


def test_a_second_process_compiles_nothing():
    warm()
    script = (
        "import sys; from numba.core import event; from troth_stats.warming import warm\n"
        "with event.install_recorder('numba:compile') as seen: warm()\n"
        "print(len(seen.buffer), 'scipy.linalg' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"0 False"


def test_the_light_modules_load_no_numeric_library():
    modules = ", ".join(f"troth_stats.{name}" for name in ("holm", "power", "seeds", "student"))
    script = f"import sys, {modules}; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        ({}, None),
    ],
)
def test_the_containers_cpu_limit_is_read(tmp_path, files, limit):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_limit(tmp_path) == limit


@pytest.mark.parametrize("setting", ["0", "-1", "two"])
def test_a_bad_thread_count_is_refused(setting, monkeypatch):
    monkeypatch.setenv("TROTH_THREADS", setting)
    with pytest.raises(InvalidArgument, match="TROTH_THREADS"):
        thread_count()
