"""A holdout's status is what the next evaluation's look would get."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.unit.domain.records import protocol
from tests.unit.domain.test_standing import COUNTS, HERE, THERE, seen, standing
from troth_domain.holdouts import status
from troth_domain.standing import History, Overlap

TWICE = protocol(looks=2)
AFTER_EVERY_LOOK, BEFORE_ANY = 99, 15


def status_after(accesses, shared_rows=0):
    overlaps = {(THERE.dataset_id, "test"): Overlap(2**shared_rows - 1, "ids")}
    here = HERE.model_copy(update={"counts": COUNTS})
    history = History(here, {THERE.dataset_id: THERE}, accesses, overlaps if shared_rows else {})
    return status(history, [TWICE])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([HERE, THERE]),
            st.sampled_from(["test", "train"]),
            st.sampled_from(["confirmatory", "development", "winnability"]),
        ),
        max_size=3,
    ),
    st.sampled_from([0, 4, 5, 100]),
)
def test_it_agrees_with_the_standing_of_new_and_of_earlier_scores(looks, rows):
    accesses = [seen(*look, position=20 + n, under=TWICE) for n, look in enumerate(looks)]
    shared = [(THERE, "test", range(rows))] if rows else []
    new, earlier = (
        standing(accesses, related=[THERE], shared=shared, terms=TWICE, sealed_at=at)
        for at in (AFTER_EVERY_LOOK, BEFORE_ANY)
    )
    found = status_after(accesses, rows)
    assert (found.state == "fresh") == new.confirmatory
    assert (found.state != "spent") == earlier.confirmatory
    assert found.standing.seen_targets_left_out == new.seen_targets_left_out or not new.confirmatory


def test_steps_spend_it_only_for_new_scores():
    steps = seen(purpose="development", in_steps=True)
    found = status_after([steps])
    assert (found.state, found.spent_by_steps) == ("spent_for_new_scores", True)
    assert status_after([steps, seen(purpose="development", position=21)]).state == "spent"
