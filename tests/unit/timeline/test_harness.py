"""The injection harness with no server, and the scorers that a user can hand to it."""

import json

import numpy as np
import polars as pl
import pytest

from tests.unit.timeline import detectors
from tests.unit.timeline.detectors import blind, everybody, fixture, protocol, real, timid
from tests.unit.timeline.scenarios import day, scenario
from troth.cli.main import main
from troth.scoring.local_harness import harness
from troth_contracts.errors import TrothError
from troth_contracts.injection import Fixture
from troth_contracts.labels import Label
from troth_ledger.canonical import canonical
from troth_timeline.injection.books import make_books
from troth_timeline.partitions import whole

BARS = [("alert_precision@budget", 0.9), ("precision@list", 0.5), ("recall@list", 1)]


def reasons(detector, bars=()):
    result, _ = harness(protocol(bars=bars), fixture(), detector)
    assert result.overall == result.labels[0].result
    return [shortfall.reason for shortfall in result.labels[0].reasons]


@pytest.mark.parametrize(
    ("detector", "every_plant", "with_thresholds"),
    [
        (real, [], []),
        (blind, ["planted_not_alerted"], ["threshold_not_met"] * 3 + ["no_planted_alert"]),
        (everybody, ["control_alerted"], ["control_alerted"]),
        (timid, ["planted_not_alerted"], ["no_planted_alert"]),
    ],
)
def test_each_detector_fails_for_its_own_reason(detector, every_plant, with_thresholds):
    assert reasons(detector) == every_plant
    assert reasons(detector, BARS) == with_thresholds


def test_the_controls_keys_are_beside_the_result_and_not_in_it():
    result, keys = harness(protocol(), fixture(), everybody)
    (alerted,) = keys.values()
    assert alerted == [f"entity-{n:07}" for n in range(10)]
    assert result.labels[0].reasons[0].count == 10
    assert b"entity-0" not in canonical(result.document())


@pytest.mark.parametrize(
    ("bar", "terms", "planted"),
    [
        ("alert_precision@budget", {"bars": [("alert_precision@budget", 0.9)]}, 8),
        ("precision@list", {"bars": [("precision@list", 0.6)]}, 11),
        ("recall@list", {"bars": [("recall@list", 0.9)]}, 23),
        ("alert_budget", {}, 11),
        ("top_band", {"top_band": 1.5}, 5),
        ("top_band", {"top_band": 0}, 5),
        ("entities", {}, 300),
    ],
)
def test_it_stops_where_a_perfect_detector_could_not_pass(bar, terms, planted):
    with pytest.raises(TrothError) as stopped:
        harness(protocol(**terms), fixture(planted), lambda events: pytest.fail("it was scored"))
    assert stopped.value.reason == f"harness_fixture_cannot_satisfy:{bar}"


def test_a_label_with_nothing_planted_leaves_the_result_incomplete():
    result, _ = harness(protocol(labels=("takeover", "other")), fixture(), real)
    assert result.overall == "incomplete"
    assert {each.name: each.result for each in result.labels} == {
        "takeover": "pass",
        "other": "not_evaluated",
    }
    assert harness(protocol(), {}, real)[0].overall == "incomplete"


def test_the_result_is_byte_repeatable_and_follows_the_seed():
    first, again, other = (harness(protocol(), fixture(seed=n), real)[0] for n in (1, 1, 2))
    assert canonical(first.document()) == canonical(again.document())
    assert first.control_book_fingerprint != other.control_book_fingerprint


@pytest.mark.parametrize("from_snapshot", [False, True])
def test_the_books_differ_only_by_the_planted_sequence(from_snapshot):
    stream = (scenario(1).changed(partitions=4).source.events, day(100)) if from_snapshot else None
    labels = {"id": Label(name="takeover", task="binary")}
    books = make_books(Fixture.model_validate(fixture(4)), labels, stream)
    planted, control = whole(books.planted), whole(books.control)
    extra = planted.join(control, control.columns, "anti", nulls_equal=True)
    assert planted.height == control.height + extra.height
    assert extra["entity"].to_list() == [*np.repeat(books.keys.filter(books.planted_in["id"]), 6)]
    assert planted["time"].max() <= books.cutoff
    assert planted.equals(planted.sort(planted.columns))


def by_value(features):
    return (features["feature:value_total"] > 9000).to_numpy() * 0.9


@pytest.mark.parametrize(
    "detector",
    [
        lambda events: real(events).to_pandas(),
        lambda events: real(events).to_pandas().set_index("entity")["score"],
        lambda log, cutoff: dict(real(log.filter(pl.col("time") <= cutoff)).iter_rows()),
        lambda events: real(events).rename({"score": "takeover"}).reverse(),
        {"takeover": f"{detectors.__name__}:real"},
        by_value,
        lambda *, features: {"takeover": by_value(features)},
    ],
)
def test_the_forms_that_a_scorer_may_take(detector):
    assert reasons(detector) == []


@pytest.mark.parametrize(
    ("reason", "detector"),
    [
        ("scores_incomplete", lambda events: real(events).head(5)),
        ("scores_incomplete", lambda events: pl.concat([real(events)] * 2)),
        ("scorer_result_unfit", lambda events: real(events)["score"]),
        ("scorer_result_unfit", lambda events: real(events).rename({"score": "p"})),
        ("scorer_result_unfit", lambda features: np.zeros((features.height, 2))),
        ("scorer_result_unfit", lambda events: None),
        ("scorer_signature", lambda events, model: real(events)),
        ("scorer_missing", {"another": real}),
        ("scorer_not_found", "no_such_module:score"),
        ("scorer_not_found", f"{detectors.__name__}:nothing"),
        ("scorer_not_found", "model.pkl"),
        ("number", lambda events: real(events).with_columns(score=float("nan"))),
    ],
)
def test_a_scorers_slip_is_named(reason, detector):
    with pytest.raises(TrothError, match=reason):
        reasons(detector)


def test_the_command_exits_by_the_result(tmp_path, capsys):
    (tmp_path / "protocol.yaml").write_text(json.dumps(protocol(bars=BARS)))
    (tmp_path / "fixture.yaml").write_text(json.dumps(fixture()))
    files = [str(tmp_path / "fixture.yaml"), "--protocol", str(tmp_path / "protocol.yaml")]
    for name, code, said in (("real", 0, "PASS"), ("everybody", 1, "such as entity-0000000")):
        with pytest.raises(SystemExit) as ended:
            main(["harness", *files, "--with", f"{detectors.__name__}:{name}"])
        assert ended.value.code == code
        assert said in capsys.readouterr().out
