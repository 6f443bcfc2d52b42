"""The step of verifying that says by what time a receipt's entries existed."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate

from troth_contracts.audit import ProvedTimestamp
from troth_contracts.events import kind_of
from troth_contracts.ledger import Entry
from troth_ledger.checkpoints import Checkpoint, decoded_hashes
from troth_ledger.merkle import proves_consistency
from troth_ledger.notes import Unproved
from troth_ledger.timestamps import Dated, Trusted, dated, in_words
from troth_ledger.verification import ExistedBy

_MUST_BE_DATED = {
    "protocol.declared": "terms",
    "study.predictions_sealed": "predictions",
    "scores.sealed": "scores",
}


def entry_times(
    entries: Sequence[Entry],
    timestamps: Sequence[ProvedTimestamp],
    checkpoint: Checkpoint,
    authorities: Trusted,
) -> list[ExistedBy]:
    """Each entry that a timestamp covers, with the earliest such time. `entries` are proved to be
    under `checkpoint` already."""
    found = sorted(
        (_on_the_ledger(each, checkpoint, authorities) for each in timestamps),
        key=lambda each: each.checkpoint.size,
    )
    sizes = [each.checkpoint.size for each in found]
    earliest = list(accumulate(reversed(found), _earlier))[::-1]
    times = []
    for entry in sorted(entries, key=lambda entry: entry.position):
        index = bisect_left(sizes, entry.position)
        if index < len(sizes):
            earliest[index].require_after(entry.position, entry.time)
            time = in_words(earliest[index].time)
            times.append(ExistedBy(entry.position, time, entry.type, entry.subject))
        elif what := _MUST_BE_DATED.get(kind_of(entry.type) or ""):
            raise Unproved(
                f"No timestamp in the receipt covers the {what}. The ledger has no authority "
                "(TROTH_TIMESTAMP_URL), or could not reach it: ask for a new receipt.",
                entry.position,
            )
    return times


def described(times: Sequence[ExistedBy]) -> str:
    """Such as "The terms existed by T. The scores existed by U."."""
    sentences = []
    for kind, what in _MUST_BE_DATED.items():
        if found := [each.time for each in times if kind_of(each.type or "") == kind]:
            first, last = min(found), max(found)
            earlier = f", and the first of them by {first}" if first != last else ""
            sentences.append(f"The {what} existed by {last}{earlier}.")
            if what == "predictions":  # A study's scores are copies of these, made at each look.
                break
    return " ".join(sentences)


def _earlier(one: Dated, other: Dated) -> Dated:
    return one if one.time < other.time else other


def _on_the_ledger(timestamp: ProvedTimestamp, later: Checkpoint, authorities: Trusted) -> Dated:
    """Origins may differ: a ledger that was restarted keeps the entries before the loss."""
    found = dated(timestamp, authorities)
    earlier = found.checkpoint
    if not proves_consistency(
        decoded_hashes(timestamp.hashes),
        first=earlier.size,
        first_root=earlier.root,
        second=later.size,
        second_root=later.root,
    ):
        raise Unproved(f"The timestamp at {earlier.size:,} entries is of another history.")
    return found
