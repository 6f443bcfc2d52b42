"""The records that an evaluation, a trial, a backtest or an injection test reads."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from troth_contracts.bundles import BundleRecord
from troth_contracts.columns import Split
from troth_contracts.datasets import DatasetRecord, ModelRecord, ScoresRecord
from troth_contracts.declarations import ComparatorRecord, ProtocolRecord
from troth_contracts.errors import FailedPrecondition
from troth_contracts.event_data import SnapshotRecord
from troth_contracts.holdouts import Look, Purpose
from troth_contracts.human_checks import is_human_check
from troth_contracts.labels import Label
from troth_contracts.protocol import MODEL
from troth_domain.erasures import InForce, erasures_fingerprint
from troth_domain.scores import is_trusted, not_replaced
from troth_ledger.canonical import content_id


@dataclass(frozen=True, kw_only=True)
class JobInputs:
    protocol: ProtocolRecord
    labels: Mapping[str, Label]
    comparators: Mapping[str, ComparatorRecord]
    model: ModelRecord
    bundle: BundleRecord | None = None
    dataset: DatasetRecord
    snapshot: SnapshotRecord | None = None
    scores: Sequence[ScoresRecord] = ()
    erasures: InForce = field(default_factory=dict)

    @property
    def scores_ids(self) -> tuple[str, ...]:
        return tuple(sorted(each.scores_id for each in self.scores))

    @property
    def judges_scores(self) -> list[ScoresRecord]:
        """The score sets, without any human marks."""
        return [each for each in self.scores if not is_human_check(each.scorer_id)]

    @property
    def human_check_id(self) -> str:
        """Of the check that corrects these scores under this protocol, drawn or not."""
        judged = sorted(each.scores_id for each in self.judges_scores)
        return content_id("chk", [self.protocol.protocol_id, *judged])

    @property
    def erasures_fingerprint(self) -> str | None:
        return erasures_fingerprint(self.erasures)

    @property
    def names(self) -> dict[str, str]:
        """What people call each scorer, by "model" or a comparator's id."""
        release = self.bundle or self.model
        called = " ".join(filter(None, (release.name, release.version)))
        return {MODEL: called} | {id_: each.name for id_, each in self.comparators.items()}

    @property
    def untrusted_references(self) -> list[str]:
        """The names of the comparators whose scores no steward sealed."""
        others = [each.scorer_id for each in self.scores if not is_trusted(each, self.dataset)]
        return [each.name for id_, each in self.comparators.items() if id_ in others]

    def scorer_of(self, scores: ScoresRecord) -> str:
        return MODEL if scores.scorer_id == self.model.model_id else scores.scorer_id

    def require_scores(self, split: Split) -> None:
        sealed = {self.scorer_of(each) for each in self.scores}
        if missing := [repr(name) for scorer, name in self.names.items() if scorer not in sealed]:
            raise FailedPrecondition(
                "scores_missing",
                f"No {split} scores are sealed on dataset {self.dataset.name!r} for "
                f"{', '.join(missing)}. Add them with `troth scores add`, and ask again.",
            )

    def require_marks(self) -> None:
        if self.protocol.terms.human_check and len(self.judges_scores) == len(self.scores):
            raise FailedPrecondition(
                "human_marks_missing",
                f"Protocol {self.protocol.name!r} corrects the judge with human marks, and model "
                f"{self.model.name!r} has none yet. A steward gets the cases to mark with `troth "
                "marks draw`, and seals the marks with `troth marks add`.",
            )

    def look(self, job_id: str, purpose: Purpose, seed: int, split: Split = "test") -> Look:
        """The job's look at the outcomes. It has one, however often the job is tried."""
        return Look(
            access_id=access_id_of(job_id),
            dataset_id=self.dataset.dataset_id,
            partition=split,
            purpose=purpose,
            job_id=job_id,
            protocol_id=self.protocol.protocol_id,
            model_id=self.model.model_id,
            seed=seed,
            scores_ids=self.scores_ids,
        )


def access_id_of(job_id: str) -> str:
    return content_id("acc", job_id)


def judged_scores(protocol: ProtocolRecord, sealed: Sequence[ScoresRecord]) -> list[ScoresRecord]:
    """Which of its scorers' score sets a protocol judges: for comparators, those that it pinned."""
    terms = protocol.terms
    # The rule over runs must see a run that was added later, in order to refuse it.
    pins = terms.order == "before_answers" and terms.method.kind != "runs"
    current = not_replaced(sealed)
    return [
        each
        for each in sealed
        if (
            each.scores_id in protocol.pinned_scores
            if pins and each.split == "test" and each.scorer_id in terms.comparator_ids
            else each in current
        )
    ]
