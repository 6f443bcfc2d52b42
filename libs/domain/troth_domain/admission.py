"""Whether a protocol may judge a model at all. These rules read the ledger, and no outcome."""

from collections.abc import Iterable, Mapping, Sequence

from troth_contracts.datasets import DatasetRecord, ModelRecord, ModelRequest, ScoresRecord
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.errors import FailedPrecondition
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_domain.methods import KNOWN_METHODS
from troth_ledger.canonical import canonical


def admit(
    protocol: ProtocolRecord,
    dataset: DatasetRecord,
    model: ModelRecord,
    scores: Sequence[ScoresRecord],
    labels: Mapping[str, Label] | None = None,
) -> None:
    """Refuse a look at the test targets that breaks the protocol's terms. `labels` name theirs."""
    admit_trial(protocol, dataset, labels)
    check_candidate(protocol, model)
    if protocol.terms.order == "before_answers":
        _check_answers_follow(protocol, model, scores)
    elif not protocol.position < dataset.position:
        raise FailedPrecondition(
            "protocol_after_data",
            f"Protocol {protocol.name!r} (position {protocol.position}) was declared after these "
            f"rows were first registered, as dataset {dataset.name!r} (position "
            f"{dataset.position}). Evaluate on data that is registered after the protocol, or ask "
            "a steward to declare it with `order: before_answers` and this dataset pinned.",
        )


def admit_trial(
    protocol: ProtocolRecord, dataset: DatasetRecord, labels: Mapping[str, Label] | None = None
) -> None:
    """A trial is how terms and candidates get chosen, so neither order nor freezing binds it."""
    terms = protocol.terms
    check_not_withdrawn(protocol)
    if terms.dataset_id not in (None, dataset.dataset_id):
        raise FailedPrecondition(
            "dataset_not_pinned",
            f"Protocol {protocol.name!r} judges only dataset {terms.dataset_id}. Add the model to "
            "that dataset.",
        )
    check_dataset_fits(protocol.terms, dataset, labels)


def check_not_withdrawn(protocol: ProtocolRecord) -> None:
    if protocol.withdrawal:
        raise FailedPrecondition(
            "protocol_withdrawn",
            f"Protocol {protocol.name!r} was withdrawn ({protocol.withdrawal.reason}), and judges "
            "nothing new. Declare another.",
        )


def check_not_of_study(dataset: DatasetRecord) -> None:
    """Any other use of a look's rows could give the estimate that the study withholds."""
    if dataset.study:
        raise FailedPrecondition(
            "dataset_of_study",
            f"Dataset {dataset.name!r} holds a study's rows, and only that study judges them. "
            "Choose another dataset.",
        )


def check_dataset_fits(
    terms: ProtocolTerms, dataset: DatasetRecord, labels: Mapping[str, Label] | None = None
) -> None:
    check_not_of_study(dataset)
    if terms.order == "before_outcomes":
        raise FailedPrecondition(
            "study_required",
            f"Protocol {terms.name!r} is for predictions that come before their outcomes, and "
            f"dataset {dataset.name!r} has its outcomes already. Use `troth study start`.",
        )
    if terms.holdout_id not in (None, dataset.holdout_id):
        raise FailedPrecondition(
            "holdout_not_pinned",
            f"The protocol judges only holdout {terms.holdout_id!r}, and dataset {dataset.name!r} "
            f"belongs to {dataset.holdout!r}. Add a dataset with that `holdout_id`.",
        )
    if terms.temporal_plan not in (None, dataset.temporal_plan):
        raise FailedPrecondition(
            "temporal_plan_not_as_declared",
            f"Dataset {dataset.name!r} was not split by the protocol's `temporal_plan`. Add it "
            "again with that plan.",
        )
    _check_weight_column(terms, dataset)
    if missing := sorted(set(terms.labels) - set(dataset.labels)):
        raise FailedPrecondition(
            "label_not_in_dataset",
            f"Dataset {dataset.name!r} has no outcomes for {label_names(missing, labels)}. "
            "Add the dataset with a column bound to each of the protocol's labels.",
        )


def _check_weight_column(terms: ProtocolTerms, dataset: DatasetRecord) -> None:
    """Terms that are silent take the weights that were sealed with the rows, if they could have
    spoken: those of method 1 were written when all rows counted alike."""
    sealed = dataset.weight_column
    if terms.weight and terms.weight.casefold() != (sealed or "").strip().casefold():
        has = f"is weighted by {sealed!r}" if sealed else "has no weights"
        raise FailedPrecondition(
            "weights_not_as_declared",
            f"The protocol weights rows by {terms.weight!r}, and dataset {dataset.name!r} {has}. "
            f"Add it with --weight {terms.weight!r}.",
        )
    predates_weights = not terms.weight and terms.method.version == KNOWN_METHODS[0]
    if sealed and (terms.weighting or predates_weights):
        raise FailedPrecondition(
            "weights_not_as_declared",
            f"The protocol counts each {terms.weighting or 'row'} alike, and dataset "
            f"{dataset.name!r} is weighted by {sealed!r}. Add it without weights, or declare a "
            "protocol with `weight`.",
        )


def label_names(label_ids: Iterable[str], labels: Mapping[str, Label] | None) -> str:
    """For a message: each label's name, or its id where that is all that is known."""
    known = labels or {}
    return ", ".join(repr(known[id_].name) if id_ in known else id_ for id_ in label_ids)


def check_candidate(protocol: ProtocolRecord, model: ModelRequest) -> None:
    # Compared as canonical bytes, since Python holds true and 1 to be equal.
    frozen = [canonical(each.configuration) for each in protocol.terms.candidates or ()]
    if frozen and canonical(model.configuration) not in frozen:
        raise FailedPrecondition(
            "candidate_not_frozen",
            f"The configuration of model {model.name!r} is none of the {len(frozen)} that protocol "
            f"{protocol.name!r} froze. Add the model with one of those, or declare a new protocol.",
        )


def _check_answers_follow(
    protocol: ProtocolRecord, model: ModelRecord, scores: Sequence[ScoresRecord]
) -> None:
    if any(s.scorer_id == model.model_id and s.position < protocol.position for s in scores):
        raise FailedPrecondition(
            "protocol_after_answers",
            f"Model {model.name!r} sealed scores before protocol {protocol.name!r} was declared. "
            "Run the model again, and seal its answers under a new model `version`.",
        )
