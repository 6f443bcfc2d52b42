"""An author gets an entity's next test anchor only once its last is sealed."""

import polars as pl
import pytest

import troth
from tests.e2e.event_data.shop import open_shop
from tests.e2e.study import refused


@pytest.fixture(scope="module")
def shop(client):
    return open_shop(client, "steps", end=20, price=1.37)


def by_features(features):
    return 1 / features["feature:events_total"]


def test_an_author_gets_no_whole_export_and_no_later_step(shop, author, stack):
    for export in (author.rows, author.past_events):
        with refused("export_only_in_steps"):
            export(shop.dataset, "test")
    path = f"/v1/models/{author.add_model('eager', shop.dataset).model_id}/scoring"
    for table in ("features", "events"):
        asked = f"{path}/{table}?step="
        assert stack.http("author").get(f"{asked}2").json()["reason"] == "step_not_open"
        assert stack.http("author2").get(f"{asked}1").json()["reason"] == "model_not_yours"
        assert stack.http("author").get(f"{asked}1").is_success
    assert shop.looks() == []


def test_steps_give_the_whole_exports_scores_and_spend_the_holdout_for_later_ones(
    shop, client, author, tmp_path
):
    whole, seen = shop.model("whole"), []

    def by_events(events, features, cutoff):
        seen.append(features)
        assert events.group_by("entity").agg(pl.max("time"))["time"].unique().to_list() == [cutoff]
        if len(seen) == 2:
            raise RuntimeError("a bug in the second step")
        return events.group_by("entity").agg(score=1 / pl.len())

    stepped = author.add_model("stepped", shop.dataset)
    with pytest.raises(RuntimeError, match="a bug"):
        author.score_targets(stepped, by_events)
    sealed = author.score_targets(stepped, by_events)
    (expected,) = client.scores(scorer_id=whole.model_id)
    assert (sealed.scores_fingerprint, sealed.in_steps) == (expected.scores_fingerprint, True)
    sizes = [each.height for each in seen]
    assert len(sizes) > 3
    assert sizes == sorted(sizes, reverse=True)

    late = author.add_model("late", shop.dataset)
    leaked = (
        pl.concat(seen).unique().select(target="entity", score=1 / pl.col("feature:events_total"))
    )
    author.add_scores(leaked, late, column="score")
    again = author.add_model("again", shop.dataset)
    for model, confirmatory in ((whole, True), (stepped, True), (late, False)):
        assert client.check(model, shop.protocol).standing.confirmatory == confirmatory
    evaluation = author.evaluate(stepped, shop.protocol, anyway=True)
    assert evaluation.confirmatory
    receipt = client.receipt(evaluation, tmp_path / "receipt.json")
    client.export_ledger(tmp_path / "ledger.jsonl")
    assert troth.verify(receipt, key=client.ledger_keys()[0], export=tmp_path / "ledger.jsonl").ok
    assert author.score_targets(again, by_features).scores_fingerprint == sealed.scores_fingerprint
