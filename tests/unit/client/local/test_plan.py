import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from statsmodels.stats.power import TTestPower

import troth
from troth.cli.main import main

TRIALS = 100


def answers(count, seed):
    """The model alone is right on 14% of the units, and the reference alone on 6%."""
    kind = np.random.default_rng(seed).choice(4, count, p=[0.14, 0.06, 0.6, 0.2])
    return None, np.isin(kind, (0, 2)), {"old": np.isin(kind, (1, 2))}


def rankings(count, seed):
    """AUCs of 0.85 and 0.8, with 20% positives."""
    random = np.random.default_rng(seed)
    truth, shared = random.random(count) < 0.2, random.normal(size=count)
    model, old = (
        2**0.5 * norm.ppf(auc) * truth + 0.7**0.5 * shared + 0.3**0.5 * random.normal(size=count)
        for auc in (0.85, 0.8)
    )
    return truth, model, {"old": old}


def power(draw, units, **settings):
    results = (
        troth.compare(*draw(units, seed), resamples=400, **settings) for seed in range(TRIALS)
    )
    return sum(map(bool, results)) / TRIALS


def test_a_plan_from_assumptions_has_about_the_power_it_claims():
    planned = troth.plan(effect=0.08, discordant_share=0.2)
    assert 0.72 <= power(answers, planned.units, objective="maximize") <= 0.92
    planned = troth.plan(effect=0.05, reference_auc=0.8, positive_share=0.2, correlation=0.65)
    # Hanley and McNeil's variance errs on the high side for scores like these.
    assert power(rankings, planned.units // 2) < 0.8 <= power(rankings, planned.units)


def test_a_plan_from_a_pilot_has_about_the_power_it_claims():
    pilots = (troth.compare(*rankings(1500, seed)) for seed in range(1000, 1009))
    typical = np.median([troth.plan(pilot, effect=0.05).units for pilot in pilots])
    assert 0.7 <= power(rankings, int(typical)) <= 0.92


def test_a_plan_for_a_mean_is_a_little_above_that_of_the_plain_t_test():
    plain = TTestPower().solve_power(0.05, alpha=0.05, power=0.9)
    assert plain < troth.plan(effect=0.1, sd=2, power=0.9).units < 1.06 * plain


def test_more_looks_and_a_higher_margin_take_more_units_and_none_goes_below_the_minimum():
    def units(**aim):
        return troth.plan(effect=0.2, sd=1, **aim).units

    assert units(margin=-0.1) < units() < units(looks=5) < units(margin=0.1)
    easy = troth.plan(effect=0.45, reference_auc=0.5, positive_share=0.01, correlation=0.9)
    assert easy.criteria[0].limited_by == "minimum_support"
    assert easy.units > 1000


@pytest.mark.parametrize(
    ("reason", "aim"),
    [
        ("assumptions_required", {"effect": 0.1}),
        ("assumptions_required", {"effect": 0.1, "reference_auc": 0.8}),
        ("assumptions_required", {"effect": 0.1, "sd": 1, "discordant_share": 0.2}),
        ("assumptions_inconsistent", {"effect": 0.3, "discordant_share": 0.2}),
        ("assumptions_inconsistent", {"effect": 0.3, "sd": 1, "metric": "auc"}),
        ("effect_not_above_margin", {"effect": 0.1, "margin": 0.1, "sd": 1}),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(reason, aim):
    with pytest.raises(troth.InvalidArgument, match=reason):
        troth.plan(**aim)


def test_the_command_plans_from_a_pilot_file_as_the_function_does(tmp_path, capsys):
    truth, model, references = rankings(500, 1)
    pl.DataFrame({"y": truth, "new": model, **references}).write_csv(tmp_path / "pilot.csv")
    columns = ["--truth", "y", "--model", "new", "--against", "old"]
    with pytest.raises(SystemExit, match="0"):
        main(["plan", str(tmp_path / "pilot.csv"), *columns, "--effect", "0.02", "--json"])
    expected = troth.plan(troth.compare(truth, model, references), effect=0.02)
    assert json.loads(capsys.readouterr().out)["units"] == expected.units


def test_a_study_takes_what_rpact_says_beside_a_fixed_test():
    """getDesignCharacteristics, ten looks at 80%: inflationFactor and averageSampleNumber1."""
    aim = {"effect": 0.002, "sd": 1}
    fixed, study = troth.plan(**aim).units, troth.plan(**aim, sequential=True, looks=10).study
    assert study.max_units / fixed == pytest.approx(1.0378, abs=0.002)
    assert study.expected_units / fixed == pytest.approx(0.7943, abs=0.003)
    assert study.passed_by_look[-1] == 0.8
    assert troth.plan(**aim, sequential=True).study.max_units == fixed


def test_a_studys_protocol_is_sized_in_rows(tmp_path, monkeypatch, capsys):
    truth, model, references = rankings(400, 0)
    table = pl.DataFrame({"customer": range(400), "churned": truth, "new": model, **references})
    pl.concat([table, table.with_columns(pl.col("new") + 0.01)]).write_csv(tmp_path / "pilot.csv")
    (tmp_path / "study.yaml").write_text(
        "name: s\nprovenance: fixture\norder: before_outcomes\nmetrics: [auc]\ncomparators: [old]\n"
        "labels: [{name: churned, task: binary}]\nsequential: {max_units: 500, looks: 5}\n"
    )
    monkeypatch.chdir(tmp_path)
    command = "plan pilot.csv --protocol study.yaml --model new --entity customer --effect 0.05"
    with pytest.raises(SystemExit):
        main([*command.split(), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["looks"], found["study"]["max_units"]) == (5, 2 * found["units"])
    assert 0.05 < found["study"]["power_at"]["500"] < 0.7
