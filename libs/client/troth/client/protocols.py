"""Labels, comparators and protocols."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from troth.client.calls import Request, Steps, call
from troth.client.declaration import Declaration, Source, name_of, read_declaration
from troth.client.names import Ref, id_of, matches, only, resolve
from troth.client.steps import document, get, listed, parse, post
from troth_contracts.config_files import as_model
from troth_contracts.declarations import (
    ComparatorRecord,
    ComparatorRequest,
    LabelRecord,
    ProtocolRecord,
    Withdrawal,
)
from troth_contracts.errors import NotFound
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_metrics.scored import Task

Value = TypeVar("Value")


class ProtocolCalls:
    @call
    def declare(self, source: Source) -> Steps[ProtocolRecord]:
        """Declare a protocol with its labels and comparators, from a YAML file or a mapping.

        `source` is the file or the mapping. The same terms again return the first record.

        >>> protocol = client.declare("protocol.yaml")
        """
        declaration = read_declaration(source)
        ids = {}
        if declaration.dataset:
            ids["datasets", declaration.dataset] = yield from resolve(
                "datasets", declaration.dataset
            )
        ids |= yield from declared_parts(declaration)
        request = Request("POST", "/v1/protocols", json=declaration.terms(ids))
        return parse(ProtocolRecord, (yield request))

    @call
    def declare_parts(self, source: Source) -> Steps[dict[str, dict[str, str]]]:
        """Declare only a protocol's labels and comparators, and return their ids by name.

        A `before_answers` protocol needs them, its dataset and its comparators' scores first.
        `source` is what `declare` takes.

        >>> ids = client.declare_parts("protocol.yaml")["labels"]
        """
        found: dict[str, dict[str, str]] = {"labels": {}, "comparators": {}}
        for (kind, name), id_ in (yield from declared_parts(read_declaration(source))).items():
            found[kind][name] = id_
        return found

    @call
    def add_label(
        self,
        /,
        name: str,
        task: Task = "binary",
        classes: Sequence[str | int] | None = None,
        **settings: Any,
    ) -> Steps[LabelRecord]:
        """Declare an outcome to be predicted, under a `name`.

        `task` is binary, multiclass, regression, ranking or measure. A binary label's `classes` are
        the negative, then the positive. `settings` are a label's other fields, such as `clip`.

        >>> client.add_label("churned", "binary", ["No", "Yes"])
        """
        return post(LabelRecord, "/v1/labels", name=name, task=task, classes=classes, **settings)

    @call
    def add_comparator(self, name: str, configuration: Any = None) -> Steps[ComparatorRecord]:
        """Declare a scorer that models are judged against, under a `name`.

        `configuration` is any JSON that describes it, and is part of its id.

        >>> client.add_comparator("current", {"rule": "days since login"})
        """
        return post(ComparatorRecord, "/v1/comparators", name=name, configuration=configuration)

    @call
    def withdraw(self, protocol: Ref, reason: str) -> Steps[Withdrawal]:
        """Withdraw a protocol for good.

        It stays readable, with its verdicts, and judges nothing new. Every reader can see the
        `reason`.

        >>> client.withdraw("churn", "The margin was too low.")
        """
        protocol_id = yield from resolve("protocols", protocol)
        path = f"/v1/protocols/{protocol_id}/withdrawal"
        return (yield from post(Withdrawal, path, reason=reason))

    @call
    def protocol(self, protocol: Ref | None = None) -> Steps[ProtocolRecord]:
        """A protocol by name or id, or else the server's only one.

        >>> client.protocol("churn").terms.metrics
        """
        protocol_id = yield from resolve("protocols", protocol)
        return (yield from get(ProtocolRecord, f"/v1/protocols/{protocol_id}"))

    @call
    def label(self, label: Ref) -> Steps[LabelRecord]:
        """A label by name or id.

        >>> client.label("churned").classes
        """
        label_id = yield from resolve("labels", label)
        return (yield from get(LabelRecord, f"/v1/labels/{label_id}"))

    @call
    def comparator(self, comparator: Ref) -> Steps[ComparatorRecord]:
        """A comparator by name or id.

        >>> client.comparator("current").comparator_id
        """
        comparator_id = yield from resolve("comparators", comparator)
        return (yield from get(ComparatorRecord, f"/v1/comparators/{comparator_id}"))

    @call
    def protocols(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[ProtocolRecord]]:
        """Protocols, newest first: all, or `limit` of them.

        Filter by `name` or `protocol_fingerprint`.

        >>> client.protocols(name="churn")
        """
        return listed(ProtocolRecord, "/v1/protocols", limit, **filters)

    @call
    def labels(self, /, *, limit: int | None = None, **filters: str) -> Steps[list[LabelRecord]]:
        """Labels, newest first: all, or `limit` of them. Filter by `name` or `task`.

        >>> client.labels(task="binary")
        """
        return listed(LabelRecord, "/v1/labels", limit, **filters)

    @call
    def comparators(
        self, /, *, limit: int | None = None, **filters: str
    ) -> Steps[list[ComparatorRecord]]:
        """Comparators, newest first: all, or `limit` of them. Filter by `name`.

        >>> client.comparators(limit=10)
        """
        return listed(ComparatorRecord, "/v1/comparators", limit, **filters)


def labels_by_id(label_ids: Iterable[str]) -> Steps[dict[str, LabelRecord]]:
    labels = {}
    for label_id in label_ids:
        labels[label_id] = yield from ProtocolCalls.label(None, label_id)
    return labels


def bind_labels(
    by_name: Mapping[str, Value], known: dict[str, LabelRecord]
) -> Steps[dict[str, Value]]:
    """The same values by label id. A name is looked for in `known` first, so that another team's
    label of that name is no obstacle. A label found elsewhere is added to `known`."""
    by_id = {}
    for name, value in by_name.items():
        near = [label for label in known.values() if name in (label.name, label.label_id)]
        label = near[0] if len(near) == 1 else (yield from ProtocolCalls.label(None, name))
        known[label.label_id] = label
        by_id[label.label_id] = value
    return by_id


def declared_parts(declaration: Declaration) -> Steps[dict[tuple[str, str], str]]:
    """Nothing can be taken off the ledger, so all that can be checked is checked first."""
    ids: dict[tuple[str, str], str] = {}
    labels: dict[str, Label] = {}
    new: list[tuple[str, Label | ComparatorRequest]] = []
    for label in declaration.labels:
        if isinstance(label, str):
            record = yield from ProtocolCalls.label(None, label)
            ids["labels", label], labels[label] = record.label_id, record.label
        else:
            labels[label.name] = label
            new.append(("labels", label))
    for comparator in declaration.all_comparators:
        if not isinstance(comparator, str):
            new.append(("comparators", comparator))
        elif id_of("comparators", comparator):
            yield from ProtocolCalls.comparator(None, comparator)
        elif rows := (yield from matches("comparators", comparator)):
            ids["comparators", comparator] = only("comparators", comparator, rows)
        else:
            new.append(("comparators", ComparatorRequest(name=comparator)))

    unpinned = {("datasets", declaration.dataset or ""): "dst_" + "0" * 32}
    _check(as_model(declaration.terms(unpinned), ProtocolTerms), labels)

    for kind, part in new:
        answer = yield Request("POST", f"/v1/{kind}", json=part.document())
        ids[kind, name_of(part)] = document(answer)[f"{kind[:-1]}_id"]
    return ids


def _check(terms: ProtocolTerms, labels: dict[str, Label]) -> None:
    from troth_domain.definitions.catalog import definition_of
    from troth_domain.terms import resolve_terms

    try:
        definition = definition_of(terms)
    except NotFound:
        # Its package may be installed on the server alone, which checks the terms in any case.
        return
    resolve_terms(terms, labels, definition)
