"""`troth leaderboard` and `troth.leaderboard`."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

import troth
from tests.shared_data import shared
from tests.unit.client.gate.test_harnesses import save
from tests.unit.client.local.test_long_tables import LONG, inspect_log, samples
from tests.unit.client.local.test_rankings_and_forecasts import searches


def board(table, **more):
    return troth.leaderboard(table, **LONG | {"objective": "maximize"} | more)


def test_humaneval_has_pandas_values_and_every_model_on_its_page(command):
    path = shared("humaneval/humaneval.jsonl")
    options = "--by model --case example_id --value pass1 --objective maximize"
    code, found = command("leaderboard", path, *options.split(), "--html", "page.html", "--json")
    passes = pd.read_json(path, lines=True).groupby("model")["pass1"]
    assert code == 0
    assert {row["name"]: row["value"] for row in found["rows"]} == passes.mean().to_dict()
    for row in found["rows"]:
        exact = proportion_confint(passes.sum()[row["name"]], 164, 0.05 / 49, "beta")
        assert row["ci"] == pytest.approx(exact)
        assert row["rank_interval"][0] <= row["rank"] <= row["rank_interval"][1]
    assert Path("page.html").read_text().count('<th scope="row">') == 49


@pytest.mark.parametrize("each", [1, 4])
def test_ranks_follow_from_compare_at_bonferronis_level(each):
    skills = {"a": 2.0, "b": 1.8, "c": 0.7, "d": -1.0}
    long = samples(100, each, **skills)
    told = [
        pair
        for pair in combinations(skills, 2)
        if troth.compare(long, *pair, **LONG, objective="maximize", alpha=0.05 / 6)
    ]
    assert 0 < len(told) < 6
    expected = {
        it: (1 + sum(it == worse for _, worse in told), 4 - sum(it == top for top, _ in told))
        for it in skills
    }
    assert {row.name: row.rank_interval for row in board(long).rows} == expected
    lowest = board(long, objective="minimize").rows[0]
    assert (lowest.name, lowest.rank_interval) == ("d", (1, 1))
    assert board(long.sample(fraction=1, shuffle=True, seed=0)).report == board(long).report


def test_a_model_that_lacks_cases_is_named_and_never_averaged():
    long = samples(each=1)
    short = long.filter((pl.col("model") != "other") | (pl.col("id") > "c001"))
    found = board(short)
    assert [(it.name, it.missing, it.examples) for it in found.unranked] == [
        ("other", 2, ("c000", "c001"))
    ]
    assert found.rows == board(long, models=["new", "old"]).rows
    assert "other is not ranked: it lacks 2 of the 60 cases" in repr(found)
    common = board(short, shared_cases=True)
    assert common.rows == board(long.filter(pl.col("id") > "c001")).rows
    assert common.report.unshared_cases == 2
    with pytest.raises(troth.TrothError, match=r"'other' lacks 2 .* --shared-cases"):
        board(short.filter(pl.col("model") != "old"))


def test_a_wide_table_takes_any_metric_and_says_which_columns_are_no_models():
    random = np.random.default_rng(0)
    truth = random.random(400) < 0.3
    noise = random.random(400)
    wide = pl.DataFrame(
        {"row": range(400), "y": truth, "perfect": 1.0 * truth, "useless": noise, "note": "x"}
    ).with_columns(silent=pl.col("useless") / 10)
    found = troth.leaderboard(wide, truth="y")
    assert found.best == ["perfect"]
    assert found.rows[1].value == pytest.approx(roc_auc_score(truth, noise))
    assert found.rows[1].rank == found.rows[2].rank == 2
    assert "'row', 'note'" in found.report.notes[0]
    assert troth.leaderboard(wide, truth="y", metric="brier").best == ["perfect"]
    [silent] = troth.leaderboard(wide, truth="y", metric="precision").unranked
    assert (silent.name, silent.reason) == ("silent", "metric_undefined")
    slipped = wide.with_columns(wide["useless"].cast(pl.String).scatter(7, "o.4"))
    with pytest.raises(troth.TrothError, match="row 8"):
        troth.leaderboard(slipped, truth="y")


def test_a_long_tables_columns_are_never_taken_for_models():
    long = samples().rename({"id": "case"}).with_columns(tokens=7)
    assert troth.leaderboard(long, objective="maximize").best == ["new"]


def test_bias_is_ranked_by_its_size():
    truth, noise = np.random.default_rng(0).normal(size=(2, 300))
    wide = {"y": truth, "low": truth - 2 + noise, "near": truth + noise / 9, "high": truth + 1}
    assert [it.name for it in troth.leaderboard(wide, truth="y", metric="bias").rows] == [
        *("near", "high", "low")
    ]


def test_shares_of_passes_are_known_to_lie_from_0_to_1():
    found = board(samples(perfect=9, good=3, useless=-9))
    assert found.report.unbounded is None
    assert (found.rows[0].ci[1], found.rows[-1].ci[0]) == (1, 0)
    assert found.rows[-1].rank_interval == (3, 3)


def test_too_few_cases_claim_no_order():
    found = board(samples(cases=10, new=9, old=-9))
    assert [(row.ci, row.rank_interval) for row in found.rows] == [(None, (1, 2))] * 2
    assert "It takes 20" in repr(found)


def test_pass_at_k_of_a_log_for_each_model():
    logs = [save(f"{n}.json", inspect_log(f"m{n}", [it < n for it in range(40)])) for n in (8, 36)]
    found = troth.leaderboard(logs, value="match", metric="pass@2")
    assert [(row.name, row.value) for row in found.rows] == [("m36", 0.9), ("m8", 0.2)]
    with pytest.raises(troth.TrothError, match="needs 3 samples"):
        troth.leaderboard(logs, value="match", metric="pass@3")


def test_a_models_name_stays_text_in_every_format(command):
    name = "=<script>|\x1b[31m"
    samples(**{name: 1, "model": 0}).write_csv("runs.csv")
    words = ["leaderboard", "runs.csv", "--case", "id", "--objective", "maximize"]
    assert "\x1b" not in command(*words, "--html", "page.html", "--csv", "board.csv")[1]
    assert "<script>" not in Path("page.html").read_text()
    assert pl.read_csv("board.csv")["name"].to_list() == [f"'{name}", "model"]
    assert r"| `=<script>\|\x1b[31m` | 1 |" in command(*words, "--markdown")[1]


def test_quantiles_are_ranked_though_nothing_of_them_is_resampled():
    times = np.random.default_rng(0).lognormal(size=(2, 400))
    found = troth.leaderboard(
        {"fast": times[0], "slow": 5 * times[1]}, metric="quantile@0.95", objective="minimize"
    )
    assert [row.rank_interval for row in found.rows] == [(1, 1), (2, 2)]


def test_each_model_of_a_long_table_has_its_threshold_under_its_own_name():
    truth, cases = np.arange(100) % 2, [f"c{n}" for n in range(100)]
    long = pl.concat(
        pl.DataFrame({"model": name, "id": cases, "score": scale * (truth + 0.5) / 2, "y": truth})
        for name, scale in {"percent": 99.0, "share": 1.0}.items()
    )
    settings = LONG | {"threshold": {"percent": 50, "share": 0.9}}
    found = troth.leaderboard(long, truth="y", metric="accuracy", **settings)
    assert [row.value for row in found.rows] == [1, 0.5]
    assert troth.compare(long, "percent", "share", "accuracy", outcomes="y", **settings)


def test_a_ranking_is_of_whole_queries():
    rows, ranking = searches(), {"truth": "grade", "entity": "query", "metric": "mrr"}
    rows = rows.select("query", "grade", "new", "old", weight=pl.int_range(pl.len()) + 1)
    ranking["models"] = ["new", "old"]
    is_early = pl.col("query") < "q0-020"
    holes = rows.with_columns(old=pl.when(~is_early | (pl.col("grade") > 0)).then("old"))
    found = troth.leaderboard(holes, shared_cases=True, **ranking)
    assert found.rows == troth.leaderboard(rows.filter(~is_early), **ranking).rows
    with pytest.raises(troth.TrothError, match="query_divided"):
        troth.leaderboard(rows, weight="weight", **ranking)
