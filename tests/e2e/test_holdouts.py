"""No second look passes as a first, and no first look is taken for a second."""

from datetime import UTC, datetime

import polars as pl
import pytest

from tests.e2e.study import Study, customers, refused, unique


@pytest.fixture
def study(client):
    return Study(client).declare()


@pytest.fixture
def spent(study):
    """Rows on which `study` has had its confirmatory pass."""
    rows = customers()
    assert_confirmatory_pass(study.judge(rows))
    return rows


def assert_confirmatory_pass(verdict):
    assert (verdict.overall, verdict.confirmatory) == ("pass", True)
    assert verdict.not_confirmatory_because == ()


def assert_reused(verdict, seen=None):
    """The numbers would pass, so only the holdout's history stands in the way."""
    assert (verdict.overall, verdict.confirmatory) == ("pass", False)
    assert "reused_holdout" in verdict.not_confirmatory_because
    assert verdict.prior_test_accesses >= 1
    assert seen is None or verdict.seen_share == pytest.approx(seen)


def test_another_seed(study, spent):
    assert_reused(study.evaluate(study.model, seed=99), seen=1)


def test_another_model(study, spent):
    verdict = study.evaluate(study.seal(spent))
    assert_reused(verdict, seen=1)
    assert verdict.protocol_attempt == 2


def test_a_new_protocol(client, study, spent):
    later = client.declare(study.terms | {"name": unique("again")})
    with refused("protocol_after_data"):
        client.evaluate(study.model, later, anyway=True)


def test_a_spare_protocol_that_was_declared_in_time(client, study):
    spare = client.declare(study.terms | {"name": unique("spare")})
    study.judge(customers())
    assert_reused(client.evaluate(study.model, spare).report.verdict, seen=1)


def test_a_new_protocol_that_pins_the_spent_dataset(client, study, spent):
    pinning = {"name": unique("again"), "order": "before_answers", "dataset": study.dataset.name}
    study.protocol = client.declare(study.terms | pinning)
    assert_reused(study.evaluate(study.seal(spent)), seen=1)


def test_a_new_holdout_id(study, spent):
    assert_reused(study.judge(spent, holdout_id=unique("fresh")), seen=1)


def test_new_label_names(client, spent):
    assert_reused(Study(client).declare().judge(spent, holdout_id=unique("fresh")), seen=1)


def test_one_row_removed(study, spent):
    assert_reused(study.judge(spent[1:]), seen=1)


def test_most_rows_removed(study, spent):
    assert_reused(study.judge(spent.sample(fraction=0.3, seed=1)), seen=1)


def test_as_many_new_rows_added(study, spent):
    assert_reused(study.judge(pl.concat([spent, customers(seed=1)])), seen=0.5)


def test_twelve_spent_sets_merged(study):
    """Each is under 5% of the whole, which is the least that counts."""
    sets = [customers(60, seed) for seed in range(12)]
    assert all(study.judge(rows).confirmatory for rows in sets)
    assert_reused(study.judge(pl.concat([*sets, customers(720, seed=12)])), seen=0.5)


def test_overlapping_sets_in_the_reverse_of_their_registration(study):
    rows = customers(600)
    models = []
    for part in (rows[:400], rows[200:]):
        study.add(part)
        models.append(study.seal(part))
    assert_confirmatory_pass(study.evaluate(models[1]))
    assert_reused(study.evaluate(models[0]), seen=0.5)


def test_exported_train_rows_split_again_as_test(client, study):
    rows = customers(600).with_columns(split=pl.Series(["train"] * 400 + ["test"] * 200))
    exported = client.rows(study.add(rows, split="split"), "train")
    assert exported.height == 400
    assert_reused(study.judge(rows[:400]), seen=1)


def test_swapped_class_names(client, spent):
    swapped = spent.with_columns(pl.col("left").replace({"Yes": "No", "No": "Yes"}))
    assert_reused(Study(client, classes=("Yes", "No")).declare().judge(swapped), seen=1)


def test_swapped_positive_class(client, spent):
    mirrored = spent.with_columns(-pl.col("good", "current"))
    assert_reused(Study(client, classes=("Yes", "No")).declare().judge(mirrored), seen=1)


def blanked(rows):
    hard = (pl.col("good") > 1.1) != (pl.col("left") == "Yes")
    return rows.with_columns(left=pl.when(~hard).then("left"))


def test_hard_rows_blanked(study):
    verdict = study.judge(blanked(customers()))
    assert verdict.overall == "incomplete"
    assert {criterion.reason for criterion in verdict.criteria} == {"unknown_outcomes"}


def test_hard_rows_blanked_under_a_protocol_that_allows_blanks(client, spent):
    assert_reused(Study(client, max_unlabelled_share=0.5).declare().judge(blanked(spent)))


def test_a_weaker_comparator_uploaded_afterwards(client, study):
    rows = customers().with_columns(strong=pl.col("good"))
    study.add(rows)
    model = study.seal(rows, "current", current="strong")
    assert study.evaluate(model).overall == "fail"

    with refused("scores_already_sealed"):
        client.add_scores(rows, study.comparator, column="noise", dataset=study.dataset)
    client.add_scores(rows, study.comparator, column="noise", dataset=study.dataset, run="weaker")
    assert study.evaluate(model).overall == "fail"

    study.add(rows[1:])
    assert_reused(study.evaluate(study.seal(rows[1:], "current", current="noise")), seen=1)


def test_a_recorded_outside_look(client, study):
    rows = customers()
    client.record_look(study.add(rows), note="Opened in a notebook")
    assert_reused(study.evaluate(study.seal(rows)), seen=1)
    history = client.holdout_accesses(study.dataset)
    assert [(it.ordinal, it.outside) for it in history] == [(2, False), (1, True)]


def test_exported_test_outcomes(client, study):
    rows = customers()
    study.add(rows)
    assert "Yes" not in client.rows(study.dataset, "test").write_csv()
    assert client.outlook(study.dataset).fresh
    assert "Yes" in client.rows(study.dataset, "test", outcomes=True).write_csv()
    assert_reused(study.evaluate(study.seal(rows)), seen=1)


def test_unrelated_tables_with_the_keys_1_to_n_are_both_confirmatory(client):
    for seed in (8101, 8102):
        verdict = Study(client).declare().judge(customers(seed=seed, keys=range(1, 401)))
        assert_confirmatory_pass(verdict)
        assert verdict.seen_share == 0


@pytest.mark.parametrize("anchored", [False, True])
def test_the_same_customers_a_month_later_are_confirmatory(study, anchored):
    keys = customers()["customer"]
    for month in (1, 2):
        rows = customers(seed=month, keys=keys).with_columns(
            at=datetime(2026, month, 1, tzinfo=UTC)
        )
        assert_confirmatory_pass(study.judge(rows, anchor="at" if anchored else None))


def test_a_first_look_after_ten_trials_is_confirmatory(client, study):
    rows = customers(800).with_columns(split=pl.Series(["validation", "test"] * 400))
    study.add(rows, split="split")
    for _ in range(10):
        model = study.seal(rows, split="validation")
        assert client.trial(model, study.protocol).report.verdict.confirmatory is False
    assert client.verdicts(protocol=study.protocol) == []

    verdict = study.evaluate(study.seal(rows, name=model.name))
    assert_confirmatory_pass(verdict)
    assert (verdict.prior_test_accesses, verdict.protocol_attempt) == (0, 1)


def test_declared_looks_are_only_for_scores_sealed_before_the_first(client):
    study, rows = Study(client, looks=3).declare(), customers()
    study.add(rows)
    first, second, third, fourth = (study.seal(rows) for _ in range(4))
    assert all(study.evaluate(model).confirmatory for model in (first, second, third))
    assert_reused(study.evaluate(fourth))

    rows = customers()
    study.judge(rows)
    assert_reused(study.evaluate(study.seal(rows)))


def test_a_fresh_holdout_is_not_spent_on_what_cannot_be_confirmatory(client):
    study, rows = Study(client, seed=7).declare(), customers()
    study.add(rows)
    model = study.seal(rows)
    with refused("would_waste_holdout") as caught:
        client.evaluate(model, study.protocol, seed=8)
    assert "seed" in caught.value.detail
    assert client.holdout_accesses(study.dataset) == []
    assert_confirmatory_pass(client.evaluate(model, study.protocol).report.verdict)
