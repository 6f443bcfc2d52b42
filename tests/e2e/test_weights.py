"""Weights are sealed with the rows, and the same rows with others are no fresh holdout."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tests.e2e.study import Study, customers, refused


def with_spend(rows, seed=0):
    return rows.with_columns(spend=np.random.default_rng(seed).uniform(1, 5, rows.height))


def test_sealed_weights_judge_recompute_and_cannot_be_chosen_again(client, cli):
    study, rows = Study(client).declare(), with_spend(customers())
    verdict = study.judge(rows, weight="spend")
    assert (verdict.overall, verdict.confirmatory) == ("pass", True)
    expected = roc_auc_score(rows["left"] == "Yes", rows["good"], sample_weight=rows["spend"])
    assert verdict.criteria[0].model == pytest.approx(expected)
    (issued,) = client.verdicts(model=study.model)
    assert issued.weighted
    assert "weight" not in client.rows(study.dataset, "test")
    assert "weighted by the column 'spend'" in cli("report", issued.report_id).out

    cli("receipt", issued.report_id, "--with-inputs", "-o", "full.zip")
    steps = cli("verify", "full.zip", "--key", client.ledger_keys()[0], "--json").json["steps"]
    assert (steps[-1]["name"], steps[-1]["ok"]) == ("recomputation", True)

    for columns in ({"weight": "spend"}, {}):
        again = study.judge(with_spend(rows, seed=1), **columns)
        assert again.not_confirmatory_because == ("reused_holdout",)


def test_a_protocol_that_names_its_weights_judges_no_others(client):
    study, rows = Study(client, weight="spend").declare(), with_spend(customers())
    with refused("weights_not_as_declared"):
        study.judge(rows.rename({"spend": "other"}), weight="other")
    with refused("weights_not_as_declared"):
        study.judge(rows)
    assert study.judge(rows, protocol=study.protocol).confirmatory
    assert study.dataset.weight_column == "spend"
