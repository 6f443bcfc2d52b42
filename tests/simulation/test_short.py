import pytest

from tests.simulation.run import simulate
from tests.unit.domain.memory import Ledger
from troth_domain.standing import History


def test_the_invariants_hold_under_conflicts_repeats_and_crashes():
    counts = simulate(6000)
    happened = ["conflicts", "repeats", "crashes", "confirmatory verdicts", "evaluation.failed"]
    assert min(counts[name] for name in happened) >= 5
    assert counts["look.taken"] >= 5


@pytest.mark.parametrize("aggregate", ["holdouts", "scores:", "rpt_", "std_"])
def test_it_finds_a_ledger_that_lets_rival_writes_through(aggregate, monkeypatch):
    append = Ledger.append

    def unguarded(self, drafts, expected):
        return append(self, drafts, {k: v for k, v in expected.items() if aggregate not in k})

    monkeypatch.setattr(Ledger, "append", unguarded)
    with pytest.raises(AssertionError):
        simulate(20_000)


def test_it_finds_a_standing_that_names_another_projects_look(monkeypatch):
    monkeypatch.setattr(History, "in_this_project", lambda _, accesses: list(accesses))
    with pytest.raises(AssertionError, match=r"holdout\.accessed"):
        simulate(20_000)
