"""Judging a study: each look is an ordinary measurement of its rows, at that look's level."""

from dataclasses import dataclass

import polars as pl

from troth_contracts.evidence import Decision, Evidence, Look, LookEvidence, Measurement
from troth_contracts.protocol import ProtocolTerms
from troth_domain.criteria import Labels
from troth_domain.methods import METHOD_VERSION
from troth_judging.inputs import Scorers
from troth_judging.measuring import measure
from troth_judging.rules import interval_rule
from troth_judging.verdict import overall
from troth_stats.boundaries import boundaries
from troth_stats.spending import nominal_alpha

LOOK = "look"
"""The column of a study's targets that holds the first look to take each row, from 1."""


def take_look(
    terms: ProtocolTerms,
    labels: Labels,
    targets: pl.DataFrame,
    scorers: Scorers,
    seed: int,
    *,
    look: int,
    method_version: str = METHOD_VERSION,
) -> tuple[Look, Measurement | None]:
    """One look of a study and, if it ends the study, the measurement that `conclude` takes.

    `targets` is a dataset with the column `look`, and may hold later looks' rows. `terms` has the
    alpha of this attempt. A look that goes on gives no estimate, so none can be stored or shown.

        taken, measurement = take_look(terms, labels, rows, scorers, seed=0, look=3)
    """
    study = _Study(terms, labels, targets, scorers, seed, method_version)
    taken, measurement = study.at(look)
    if taken.decision == "continue":
        return taken.without_figures(), None
    path = (*(study.at(earlier)[0] for earlier in range(1, look)), taken)
    evidence = measurement.evidence.model_copy(update={"looks": path})
    return taken.without_figures(), measurement.model_copy(update={"evidence": evidence})


@dataclass(frozen=True)
class _Study:
    terms: ProtocolTerms
    labels: Labels
    targets: pl.DataFrame
    scorers: Scorers
    seed: int
    method_version: str

    def at(self, look: int) -> tuple[LookEvidence, Measurement]:
        plan, whole = self.terms.sequential, self.terms.alpha_per_look
        if plan is None or not 1 <= look <= plan.looks:
            raise ValueError(f"These terms have no look {look}.")
        boundary = boundaries(whole, plan.looks)[look - 1]
        alpha = whole if plan.looks == 1 else nominal_alpha(boundary)
        terms, rows = self.terms.at_alpha(alpha), self.targets.filter(pl.col(LOOK) <= look)
        measurement = measure(
            terms, self.labels, rows, self.scorers, self.seed, method_version=self.method_version
        )
        taken = LookEvidence(
            look=look,
            units=plan.units_at(look),
            z_boundary=boundary,
            alpha=alpha,
            decision=_decision(terms, measurement.evidence, last=look == plan.looks),
            comparisons=measurement.evidence.comparisons,
        )
        return taken, measurement


def _decision(terms: ProtocolTerms, evidence: Evidence, *, last: bool) -> Decision:
    """Before the last look, only a criterion that is shown to miss its margin fails a study."""
    judged = [interval_rule(terms, comparison) for comparison in evidence.comparisons]
    result = overall(judged)
    missed = any(each.result == "fail" and each.shortfall != "too_little_data" for each in judged)
    return result if last or missed or result == "pass" else "continue"
