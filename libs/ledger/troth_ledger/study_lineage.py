"""The entries of a study behind its verdict, and the order that they must have come in."""

from collections.abc import Sequence
from typing import Any

from troth_contracts.evidence import Look
from troth_contracts.ledger import Entry
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.studies import (
    LookOpened,
    LookTaken,
    OutcomesSupplied,
    PredictionsSealed,
    StudyStarted,
)
from troth_ledger.decoded import Decoded, all_of, find, require


def entries_of_study(study_id: str, entries: Sequence[Entry]) -> list[Entry]:
    """The study's own, if there is no gap among them."""
    own = [entry for entry in entries if entry.aggregate == study_id]
    require(
        [entry.aggregate_version for entry in own] == list(range(1, len(own) + 1)),
        "One of the study's entries is left out.",
    )
    return own


class StudyLineage:
    """From entries whose inclusion is proved already, oldest first."""

    def __init__(self, study_id: str, entries: Sequence[Entry]) -> None:
        own = entries_of_study(study_id, entries)
        self.started = find(own, StudyStarted, study_id)
        self.opened, self.taken = all_of(own, LookOpened), all_of(own, LookTaken)
        require(self.opened and self.taken, "The receipt lacks the study's looks.")
        judged = [entry for entry in own if entry.position < self.opened[-1].position]
        self.predictions = all_of(judged, PredictionsSealed)
        self.outcomes = all_of(judged, OutcomesSupplied)

    def check_looks(self, terms: ProtocolTerms, report_id: str) -> None:
        """Each look was taken once, in turn, and only when all its rows were there."""
        plan, units = terms.sequential, self.started.event.look_units
        require(
            plan and units == tuple(plan.units_at(k + 1) for k in range(plan.looks)),
            "The study's looks are not those that the protocol declared.",
        )
        numbers = list(range(1, len(self.taken) + 1))
        require(
            [it.event.look for it in self.opened]
            == [it.event.look for it in self.taken]
            == numbers,
            "The study's looks were not each taken once.",
        )
        require(
            [it.event.report_id for it in self.taken] == [None] * (len(numbers) - 1) + [report_id],
            "The verdict is not that of the first look to end the study.",
        )
        rows = 0
        for batch in self.predictions:
            require(batch.event.first_row == rows, f"Entry {batch.position} renumbers the rows.")
            rows += batch.event.rows
        for look, opened, taken in zip(numbers, self.opened, self.taken, strict=True):
            sealed = sum(it.event.rows for it in self.predictions if it.position < opened.position)
            supplied = (it.event for it in self.outcomes if it.position < opened.position)
            settled = sum(sum(each.settled[:look]) for each in supplied)
            require(
                opened.position < taken.position
                and sealed >= units[look - 1]
                and settled == units[look - 1] * len(terms.labels),
                f"Look {look} was taken before all its rows were sealed and had their outcomes.",
            )

    def check_path(self, report: dict[str, Any]) -> None:
        """The report ends with the look that ended the study, and has as many before it."""
        *earlier, last = report["evidence"]["looks"]
        taken = self.taken[-1].event.model_dump(include=set(Look.model_fields))
        require(
            len(earlier) + 1 == len(self.taken) and taken.items() <= last.items(),
            "The report's looks are not those that the ledger says were taken.",
        )
        # An erasure, or rows that proved not to be new, can change what an earlier look now gives.
        basis = report["evaluation_basis"]
        require(
            basis.get("erased_entities")
            or basis.get("seen_targets")
            or all(look["decision"] == "continue" for look in earlier),
            "The study went on after a look that should have ended it.",
        )

    def last_sealed(self) -> Decoded[PredictionsSealed]:
        """The batch that filled the last look."""
        units = self.taken[-1].event.units
        return [batch for batch in self.predictions if batch.event.first_row < units][-1]
