"""`troth compare` and `troth.compare`, as a user meets them."""

import csv
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import troth
from tests.unit.judging.building import churn, keys
from troth.cli.main import main
from troth_reports.verdict.terminal import report_text

TRUTH, GOOD, WEAK = churn(200)
FRAME = pl.DataFrame(
    {
        "id": keys(200),
        "left": np.where(TRUTH, "churn", "stay"),
        "new": GOOD.round(2),
        "old": WEAK.round(2),
    }
)
COLUMNS = ["--truth", "left", "--positive", "churn", "--model", "new", "--against", "old"]


@pytest.fixture
def command(tmp_path, capsys):
    def run(*arguments, frame=FRAME, name="scores.csv"):
        path = tmp_path / name
        frame.write_parquet(path) if name.endswith("parquet") else frame.write_csv(path)
        with pytest.raises(SystemExit) as stop:
            main(["compare", str(path), *map(str, arguments)])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def reason(*arguments, **settings):
    with pytest.raises(troth.TrothError) as refusal:
        troth.compare(*arguments, **settings)
    return refusal.value.reason


def test_the_exit_code_is_the_verdict(command):
    code, printed = command(*COLUMNS)
    assert (code, printed.partition(":")[0]) == (0, "Not cleared to ship")
    assert "Pass (exploratory): new met the one criterion." in printed
    assert command(*COLUMNS, "--margin", "0.5")[0] == 1
    assert command(*COLUMNS, "--margin", "auc=0.1", "--metric", "auc,f1")[0] == 0
    assert command(*COLUMNS, "--min-units", "201")[0] == 4
    assert command(*COLUMNS, "--method", "magic")[0] == 3
    assert command("--truth", "left")[0] == 2


@pytest.mark.parametrize("keyed", [False, True])
def test_row_order_file_format_and_interface_change_no_byte(command, keyed):
    options = [*COLUMNS, "--metric", "auc,brier,lift@10pct", "--json", *["--entity", "id"] * keyed]
    shuffled = FRAME.sample(fraction=1, shuffle=True, seed=1)
    first = command(*options)[1]
    assert first == command(*options, frame=shuffled, name="scores.parquet")[1]
    result = troth.compare(
        shuffled["left"],
        shuffled["new"].to_list(),
        {"old": shuffled["old"].to_arrow()},
        ["lift@10pct", "auc", "brier"],
        shuffled["id"] if keyed else None,
        positive="churn",
    )
    assert result.report.document()["evidence"] == json.loads(first)["evidence"]
    assert json.loads(first)["verdict"]["not_confirmatory_because"] == ["not_preregistered"]


@pytest.mark.parametrize(
    ("no", "yes"), [(0, 1), (0.0, 1.0), (False, True), ("No", "YES"), ("FALSE", "TRUE"), (-1, 1)]
)
def test_the_usual_ways_to_write_yes_need_no_positive_class(no, yes):
    truth = [yes if outcome else no for outcome in TRUTH]
    assert troth.compare(truth, GOOD, {"old": WEAK}).overall == "pass"


def test_what_could_be_read_two_ways_is_refused():
    old, words = {"old": WEAK}, FRAME["left"]
    assert reason(words, GOOD, old) == "positive_class_required"
    assert reason(TRUTH + 1, GOOD, old) == "positive_class_required"
    assert reason(words, GOOD, old, positive="churned") == "classes_unclear"
    assert reason(["?", *words[1:]], GOOD, old, positive="churn") == "classes_unclear"
    assert reason([9, *TRUTH[1:]], GOOD, old) == "task_unclear"
    assert reason(None, GOOD, old) == "objective_required"
    assert reason(TRUTH, GOOD, old, ties="entity_key") == "entity_required"
    assert reason(TRUTH, GOOD, old, alhpa=0.1) == "invalid_field"
    assert reason(TRUTH, GOOD, WEAK) == "invalid_field"
    assert reason(TRUTH, [np.nan, *GOOD[1:]], old) == "not_finite"
    assert reason(TRUTH, GOOD[1:], old) == "length_mismatch"
    assert reason(TRUTH, GOOD[:1], old) == "length_mismatch"
    assert reason(TRUTH, GOOD * 2, old, "brier") == "probabilities_required"
    assert reason(pd.Series(TRUTH), pd.Series(GOOD).sort_values(), old) == "indexes_differ"


def test_several_values_may_be_positive():
    severity = np.where(TRUTH, ["critical", "high"] * 100, ["low", "none"] * 100)
    sides = {"positive": ["critical", "high"], "negative": ["low", "none"]}
    found = troth.compare(severity, GOOD, {"old": WEAK}, **sides)
    assert found.criteria == troth.compare(TRUTH, GOOD, {"old": WEAK}).criteria


@pytest.mark.parametrize("classes", [[False, True], [2, 10, 11], [0.0, 1.0, 2.0], ["B", "a", "c"]])
def test_the_columns_of_a_matrix_are_the_sorted_classes(classes):
    index = np.arange(90) % len(classes)
    shares = np.eye(len(classes))[index]
    found = troth.compare(np.array(classes)[index], shares, {"old": shares[:, ::-1]}, "accuracy")
    assert found.criteria[0].model == 1


def test_class_probabilities_in_a_file_are_named_by_a_pattern(command):
    frame = pl.DataFrame(
        {"kind": list("abc") * 20, "guess": list("aab") * 20}
        | {f"p_{name}": [0.17 + 0.5 * (name == other) for other in "abc"] * 20 for name in "abc"}
    )
    code, printed = command(
        "--truth", "kind", "--model", "p_{class}", "--against", "guess", frame=frame
    )
    assert code == 0
    assert "macro_f1" in printed
    flat = frame.with_columns(q_a=0.33, q_b=0.33, q_c=0.33)
    columns = ["--truth", "kind", "--model", "p_{class}", "--against", "q_{class}"]
    assert "log_loss against q_{class}" in (
        printed := command(*columns, "--metric", "log_loss", frame=flat)[1]
    )
    assert "metric_not_applicable" not in printed


def test_a_bad_cell_is_named_and_the_truth_is_no_scorer(command):
    frame = FRAME.with_columns(pl.Series("new", [*map(str, GOOD[:5]), "0.4x", *map(str, GOOD[6:])]))
    code, printed = command(*COLUMNS, frame=frame)
    assert code == 3
    assert "column 'new', line 7: '0.4x'" in printed
    assert "scores_are_outcomes" in command(*COLUMNS, "--against", "LEFT")[1]


def test_an_output_never_replaces_the_input(command, tmp_path):
    assert "output_overwrites_input" in command(*COLUMNS, "--csv", tmp_path / "scores.csv")[1]


def test_a_name_that_looks_like_a_formula_stays_text_in_the_flat_table(command, tmp_path):
    frame = FRAME.rename({"new": "=1+1", "old": "model"})
    options = [*COLUMNS[:4], "--model", "model", "--against", "=1+1", "--against", "model"]
    command(*options, "--csv", tmp_path / "out.csv", frame=frame)
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        worse, same = csv.DictReader(file)
    assert (worse["arm"], worse["units"], same["arm"]) == ("'=1+1", "200", "model")
    assert float(worse["ci_low"]) < float(worse["improvement"]) < 0


def test_a_bound_that_barely_clears_the_margin_is_drawn_clear_of_it():
    lower = troth.compare(TRUTH, GOOD, {"old": WEAK}).criteria[0].ci[0]
    for nudge, drawn in ((-1e-9, ".|="), (1e-9, "=|=")):
        result = troth.compare(TRUTH, GOOD, {"old": WEAK}, margins=lower + nudge)
        assert drawn in report_text(result.report, ascii_only=True)
        assert bool(result) == (nudge < 0)


@pytest.mark.parametrize(
    "model",
    [
        pd.DataFrame({"stay": 1 - GOOD, "churn": GOOD}),
        pl.DataFrame({"stay": 1 - GOOD, "churn": GOOD}),
        pd.DataFrame(np.column_stack([GOOD, 1 - GOOD])),
        {"churn": GOOD},
        pd.DataFrame({"score": GOOD}),
        GOOD.reshape(-1, 1),
    ],
)
def test_scores_in_any_usual_shape_mean_the_same(model):
    found = troth.compare(
        FRAME.select("left"), model, pd.DataFrame({"old": WEAK}), positive="churn"
    )
    assert found.criteria == troth.compare(TRUTH, GOOD, {"old": WEAK}, positive=1.0).criteria


def accuracy(*arguments, **settings):
    found = troth.compare(*arguments, "accuracy", **settings).criteria[0]
    return found.model, found.reference


def test_scores_on_another_scale_are_never_cut_at_a_half():
    same, _ = accuracy(TRUTH, GOOD, {"old": GOOD})
    for other in (100 * GOOD, 8 * GOOD - 4, np.where(GOOD > 0.9, -1, GOOD > 0.5)):
        assert reason(TRUTH, GOOD, {"old": other}, "accuracy") == "threshold_does_not_fit"
    assert accuracy(TRUTH, 100 * GOOD, {"old": 100 * GOOD}, threshold=50) == (same, same)
    assert accuracy(TRUTH, GOOD, {"old": 3 * GOOD - 1}, threshold=0.5) == (same, same)
    on_two_scales = (TRUTH, 100 * GOOD, {"old": GOOD}, "accuracy")
    assert reason(*on_two_scales, threshold=50) == "threshold_does_not_fit"
    percent, logits = np.linspace(1, 99, len(TRUTH)), np.linspace(-3, 3, len(TRUTH))
    for cut in (0, 50):
        refused = reason(TRUTH, percent, {"old": logits}, "accuracy", threshold=cut)
        assert refused == "threshold_does_not_fit"


def test_holds_settles_a_column_that_could_be_scores_or_classes(command):
    flags = (GOOD > 0.5) * 1.0
    frame = pl.DataFrame({"y": 1 - TRUTH, "new": GOOD, "old": flags})
    options = ["--truth", "y", "--positive", "0", "--model", "new", "--against", "old", "--json"]
    assert "scores_or_classes" in command(*options, frame=frame)[1]
    expected = troth.compare(TRUTH, GOOD, {"old": flags}).criteria[0].reference
    for holds, auc in (
        ("old=scores", expected),
        ("scores", expected),
        ("old=classes", 1 - expected),
    ):
        report = json.loads(command(*options, "--holds", holds, frame=frame)[1])
        assert report["verdict"]["criteria"][0]["reference"] == pytest.approx(auc)
    found = troth.compare(1 - TRUTH, GOOD, {"old": flags}, positive=0, holds={"old": "scores"})
    assert found.criteria[0].reference == expected


def test_a_float32_reaches_the_threshold_that_it_is_printed_as():
    scores = np.where(TRUTH, 0.7, 0.1).astype(np.float32)
    assert accuracy(TRUTH, scores, {"old": list(scores)}, threshold=0.7) == (1, 1)


def test_a_pandas_index_is_checked_however_deep_it_lies():
    truth, shuffled = pd.Series(TRUTH), pd.Series(GOOD).sort_values()
    assert reason(truth, {1: shuffled}, {"old": WEAK}) == "indexes_differ"
    assert reason(truth, GOOD, {"old": {0: 1 - shuffled, 1: shuffled}}) == "indexes_differ"
    assert reason(TRUTH, {0: pd.Series(1 - GOOD), 1: shuffled}, {"old": WEAK}) == "indexes_differ"


def test_a_scorer_may_know_a_class_that_the_sample_lacks():
    truth = list("abc") * 20
    assert accuracy(truth, ["d"] * 6 + truth[6:], {"old": truth}) == (0.9, 1)
    shares = {name: [0.1 + 0.6 * (name == it) for it in truth] for name in "abcd"}
    assert accuracy(truth, shares, {"old": ["d"] * 60}, classes=list("abcd")) == (1, 0)
    assert accuracy(truth, shares, {"old": ["d"] * 60}) == (1, 0)
    two = {name: [0.2 + 0.4 * (name == it) for it in [0, 1] * 30] for name in range(3)}
    assert accuracy([0, 1] * 30, two, {"old": [2] * 60}) == (1, 0)
    for misspelt in ([0, 1, 2] * 20, ["a", "b", "sea"] * 20):
        assert reason(truth, truth, {"old": misspelt}, "accuracy") == "unknown_class"
    grades = [1, 2, 3] * 20
    assert reason(grades, grades, {"points": list(range(60))}, "accuracy") == "unknown_class"


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([0.0, 1.0, 2.0], ["0", "1", "2"]),
        ([0, 1, 2], ["0.0", "1.0", "2.0"]),
        (["Very high", "so-so", "low"], ["very_high", "so.so", "LOW"]),
        ([False, True], ["False", "True"]),
        ([0, 1], ["false", "true"]),
    ],
)
def test_a_class_may_be_spelt_another_way_in_a_column_name(command, values, names):
    index = np.arange(90) % len(values)
    shares = {f"p_{name}": (index == at) * 1.0 for at, name in enumerate(names)}
    frame = pl.DataFrame({"y": [values[at] for at in index], "p_max": 1.0, **shares})
    options = ["--truth", "y", "--model", "p_{class}", "--against", "p_{class}", "--json"]
    assert json.loads(command(*options, frame=frame)[1])["verdict"]["criteria"][0]["model"] == 1


def test_several_positive_classes_add_up_their_probabilities():
    truth = ["low", "high", "critical"] * 20
    shares = {"low": [0.6, 0.4, 0.4] * 20, "high": [0.2, 0.3, 0.3] * 20}
    shares["critical"] = shares["high"]
    assert accuracy(truth, shares, {"old": truth}, positive=["high", "critical"]) == (1, 1)


def test_of_equally_probable_numeric_classes_the_lowest_answers():
    truth = np.tile([2, 9, 10], 20)
    shares = {it: 0.5 * (truth == it) + 0.5 * (it == 10) for it in (2, 9, 10)}
    assert accuracy(truth, shares, {"old": truth}) == (1, 1)


def test_a_slice_is_one_however_its_accents_are_saved():
    towns = {"town": ["Z\u00fcrich", "Zu\u0308rich"] * 100}
    assert len(troth.compare(TRUTH, GOOD, {"old": WEAK}, slices=towns).report.evidence.slices) == 1


def test_a_range_is_the_same_from_the_command_and_from_python(command):
    frame = FRAME.select("new", "old")
    options = ["--model", "new", "--against", "old", "--objective", "maximize", "--json"]
    verdicts = [
        json.loads(command(*options, *more, frame=frame)[1])["verdict"]
        for more in ([], ["--range", "-1", "1"])
    ]
    assert [verdict["error_control"] for verdict in verdicts] == ["unbounded", "interval"]
    same = troth.compare(
        None, frame["new"], {"old": frame["old"]}, objective="maximize", range=(-1, 1)
    )
    assert list(same.report.verdict.criteria[0].ci) == verdicts[1]["criteria"][0]["ci"]
