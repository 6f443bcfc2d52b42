"""The entries behind one verdict, and the rules that must hold between them and its report."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec

from troth_contracts.base import DEFAULT_PROJECT
from troth_contracts.datasets import DatasetBuilt, ModelRegistered, ScoresSealed
from troth_contracts.declarations import LabelDeclared, ProtocolDeclared
from troth_contracts.evaluations import EvaluationMeasured, EvaluationRequested, VerdictIssued
from troth_contracts.holdouts import HoldoutAccessed
from troth_contracts.human_checks import HUMAN, HumanCheckDrawn, is_human_check
from troth_contracts.labels import Label
from troth_contracts.ledger import Entry
from troth_contracts.protocol import ProtocolTerms
from troth_ledger.canonical import canonical, fingerprint, fingerprint_bytes
from troth_ledger.decoded import Decoded, E, decoded, find, require
from troth_ledger.statements import Statement, subjects_of
from troth_ledger.study_lineage import StudyLineage


class Lineage:
    """The events that a verdict rests on, from entries whose inclusion is proved already."""

    def __init__(self, report_id: str, entries: Sequence[Entry]) -> None:
        self._entries = sorted(entries, key=lambda entry: entry.position)
        self.verdict = self._find(VerdictIssued, report_id)
        issued = self.verdict.event
        self.request = self._find(EvaluationRequested, report_id)
        self.measured = self._find(EvaluationMeasured, report_id)
        self.access = self._find(HoldoutAccessed, issued.access_id)
        self.protocol = self._find(ProtocolDeclared, issued.protocol_id)
        self.dataset = self._find(DatasetBuilt, issued.dataset_id)
        self.model = self._find(ModelRegistered, issued.model_id)
        self.scores = [self._find(ScoresSealed, id_) for id_ in self.request.event.scores_ids]
        self.terms = self.protocol.event.terms
        require(bool(issued.study_id) == bool(self.terms.sequential), "The terms are a study's.")
        self.study = StudyLineage(issued.study_id, self._entries) if issued.study_id else None

    def report_in(self, statement: Statement) -> dict[str, Any]:
        """The statement's report, if it is the one that the ledger issued under these terms."""
        issued, entry, predicate = self.verdict.event, self.verdict.entry, statement.predicate
        require(
            fingerprint_bytes(bytes(predicate.report)) == issued.report_fingerprint,
            "The report is not the one whose fingerprint the verdict's entry holds.",
        )
        require(
            (statement.subject, predicate.position, predicate.verdict)
            == (subjects_of(entry), entry.position, entry.data),
            "The statement describes another verdict than the ledger's entry does.",
        )
        report: dict[str, Any] = msgspec.json.decode(predicate.report)
        report["terms"] = self._declared_terms(report["terms"])
        for label_id, label in report["labels"].items():
            declared = self._find(LabelDeclared, label_id).event
            require(
                Label.model_validate(label, extra="ignore")
                == Label.model_validate(declared.document(), extra="ignore"),
                f"The report's label {label_id} is not as it was declared.",
            )
        given = self.access.event.standing
        due = given.with_leakage() if report["evidence"].get("leakage") else given
        # A field that a later release added to the standing is in neither the entry nor the report.
        standing = due.model_dump(mode="json", exclude_unset=True)
        outcome = issued.model_dump(include={"overall", "confirmatory", "protocol_fingerprint"})
        require(
            bool(report["verdict"].get("spent_no_look")) == issued.spent_no_look
            and all(
                report["verdict"][k] == value for k, value in [*outcome.items(), *standing.items()]
            ),
            "The report's verdict or standing differs from the ledger's.",
        )
        require(
            issued.artifact_digest == self.model.event.artifact_digest,
            "The verdict names another artifact than the model was registered with.",
        )
        return report

    def _declared_terms(self, judged: dict[str, Any]) -> dict[str, Any]:
        """The report's terms in the form that was fingerprinted.

        A report of 0.1.0 can list the candidates in another order than their declaration does.
        """
        declared = self.terms.document()
        forms = {fingerprint(form): form for form in (declared, judged)}
        require(
            self.protocol.event.protocol_fingerprint in forms
            and _unordered(ProtocolTerms.model_validate(judged, extra="ignore"))
            == _unordered(self.terms),
            "The report was not judged under the terms that were declared.",
        )
        return forms[self.protocol.event.protocol_fingerprint]

    def check_inputs(self, report: dict[str, Any]) -> None:
        """The report was computed from the very tables that the ledger sealed."""
        issued, used = self.verdict.event, report["verdict"]["recompute"]
        ids = {"protocol_id", "model_id", "dataset_id"}
        for step in (self.request, self.access, self.measured):
            require(
                step.event.model_dump(include=ids) == issued.model_dump(include=ids),
                f"Entry {step.position} is about another protocol, model or dataset.",
            )
        require(used["seed"] == self.request.event.seed, "The seed is not the one requested.")
        sealed: dict[str, dict[str, str]] = {
            arm: {"": table.fingerprint}
            for arm, table in self.measured.event.safeguard_scores.items()
        }
        for scores in (each.event for each in self.scores):
            require(scores.dataset_id == issued.dataset_id, "Scores are of another dataset.")
            scorer = "model" if scores.scorer_id == issued.model_id else scores.scorer_id
            scorer = HUMAN if is_human_check(scorer) else scorer
            sealed.setdefault(scorer, {})[scores.run or ""] = scores.scores_fingerprint
        basis, judged = report["evaluation_basis"], used["scores_fingerprints"]
        erased = self.erasures_applied and basis["erased_entities"]
        require(
            _runs(judged) == _runs(sealed) if erased else judged == sealed,
            "The scores judged are not those sealed.",
        )
        if self.study:
            self.study.check_path(report)
        if check := self.terms.human_check:
            self._check_draw(basis.get("human_check_key"), check.units)
        require(
            used["dataset_fingerprint"] == self.dataset.event.table.fingerprint or erased,
            "The dataset judged is not the one registered.",
        )
        seen = basis.get("seen_targets") and fingerprint_bytes(basis["seen_targets"].encode())
        due = self.access.event.standing.seen_targets_fingerprint
        require(
            seen == due or (seen and due and erased),  # An erasure moves the rows up.
            "The targets left out are not those that the ledger says were seen.",
        )

    def _check_draw(self, key: str | None, units: int) -> None:
        judges = [each for each in self.scores if not is_human_check(each.event.scorer_id)]
        checks = {each.event.scorer_id for each in self.scores if each not in judges}
        require(len(checks) == 1, "The protocol takes human marks on one subset.")
        drawn = self._find(HumanCheckDrawn, checks.pop())
        require(
            (drawn.event.key, drawn.event.units) == (key, units),
            "The marked subset is not the one that was drawn.",
        )
        require(
            {each.event.scores_id for each in judges} == set(drawn.event.scores_ids)
            and max(each.position for each in judges) < drawn.position,
            "The subset was not drawn after the judge's scores were sealed.",
        )

    @property
    def erasures_applied(self) -> bool:
        return self.request.event.erasures_fingerprint is not None

    def check_order(self) -> str:
        issued = self.verdict.event
        registered = next(e for e in self._entries if e.subject == issued.dataset_id)
        require(registered.aggregate_version == 1, "The dataset's first entry is left out.")
        answers = [each.position for each in self.scores if each.event.scorer_id == issued.model_id]
        require(answers, "The model has no sealed scores.")
        steps = [
            ("protocol declared", self.protocol.position),
            ("dataset registered", registered.position),
            ("scores sealed", max(each.position for each in self.scores)),
            ("evaluation requested", self.request.position),
            ("holdout accessed", self.access.position),
            ("measured", self.measured.position),
            ("verdict issued", self.verdict.position),
        ]
        if self.study:
            steps[1:5] = self._steps_of_study(self.study)
        elif self.terms.order == "before_answers":
            require(self.terms.dataset_id == registered.subject, "The dataset is not pinned.")
            require(self.protocol.position < min(answers), "The answers precede the protocol.")
            steps[:2] = steps[1], steps[0]
        for (earlier, before), (later, after) in pairwise(steps):
            require(before < after, f"{later!r} precedes {earlier!r}.")
        return " < ".join(f"{name} ({position})" for name, position in steps)

    def _steps_of_study(self, study: StudyLineage) -> list[tuple[str, int]]:
        issued, started, opened = self.verdict.event, study.started.event, study.opened[-1].event
        study.check_looks(self.terms, issued.report_id)
        require(
            (started.protocol_id, started.model_id, opened.dataset_id, opened.scores_ids)
            == (
                issued.protocol_id,
                issued.model_id,
                issued.dataset_id,
                self.request.event.scores_ids,
            ),
            "The verdict is about another protocol, model or dataset than the study's last look.",
        )
        return [
            ("study started", study.started.position),
            ("predictions sealed", study.last_sealed().position),
            (f"look {opened.look} opened", study.opened[-1].position),
            ("outcomes accessed", self.access.position),
            ("look taken", study.taken[-1].position),
            ("evaluation requested", self.request.position),
        ]

    def looks_before(self, accesses: Sequence[Entry], verdicts: Sequence[Entry]) -> int:
        """How many of the ledger's accesses revealed this holdout's test outcomes earlier."""
        answers = (decoded(entry, VerdictIssued) for entry in self._earlier(verdicts))
        returned = {each.event.access_id for each in answers if each.event.spent_no_look}
        issued = self.verdict.event
        holdouts = {self.access.event.holdout_id, issued.dataset_id}
        before = (decoded(entry, HoldoutAccessed) for entry in self._earlier(accesses))
        looks = (each.event for each in before if not self._is_safe_from(each))
        earlier = [
            (look.purpose, look.protocol_id)
            for look in looks
            if look.partition == "test"
            and look.purpose != "winnability"
            and look.access_id not in returned
            and holdouts & {look.holdout_id, look.dataset_id}
        ]
        paid_for = set(earlier) <= {("confirmatory", issued.protocol_id)}
        require(
            not issued.confirmatory or (paid_for and len(earlier) < self.terms.looks),
            f"The verdict is called confirmatory after {len(earlier)} earlier look(s).",
        )
        return len(earlier)

    def _is_safe_from(self, look: Decoded[HoldoutAccessed]) -> bool:
        return all(
            look.event.cannot_have_shaped(
                each.event.scorer_id,
                in_steps=each.event.in_steps,
                earlier=each.position < look.position,
            )
            for each in self.scores
            if each.event.scorer_id == self.verdict.event.model_id
        )

    def _earlier(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those before the verdict's look, in its project: another may use the holdout's name."""
        return [
            entry
            for entry in entries
            if entry.position < self.access.position
            and entry.data.get("project", DEFAULT_PROJECT) == self.access.event.project
        ]

    def _find(self, kind: type[E], subject: str) -> Decoded[E]:
        return find(self._entries, kind, subject)


def declared_in(entries: Sequence[Entry], protocol_id: str) -> Decoded[ProtocolDeclared]:
    """A protocol's declaration, if its terms have the fingerprint that it states."""
    declared = find(entries, ProtocolDeclared, protocol_id)
    require(
        fingerprint(declared.entry.data["terms"]) == declared.event.protocol_fingerprint
        or declared.event.terms.candidates,  # 0.1.0 may have stored them in another order.
        "The declared terms do not have the fingerprint that their entry states.",
    )
    return declared


def _unordered(terms: ProtocolTerms) -> tuple[bytes, list[bytes]]:
    document = terms.document()
    candidates = document.pop("candidates", ())
    return canonical(document), sorted(map(canonical, candidates))


def _runs(scores: dict[str, dict[str, str]]) -> dict[str, set[str]]:
    """All that an erasure leaves the same, once it has written the tables again."""
    return {scorer: set(runs) for scorer, runs in scores.items()}
