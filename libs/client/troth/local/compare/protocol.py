"""A protocol's own terms, tried on one table with no server.

Options that are terms are refused. A label, comparator or slice is read from the column of its
own name, unless `--truth`, `--against NAME=COL` or `--slice NAME=COL` gives another. For several
labels, repeat `--model LABEL=COL`, or write a pattern such as `--against 'current=old_{label}'`. A
study is judged as one look.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import polars as pl

from troth.client.declaration import Declaration, Source, name_of, read_declaration
from troth.local.compare.long import LongColumns, cases_with, scorer_columns
from troth.local.compare.table import (
    Columns,
    CompareSettings,
    LabelColumns,
    label_of,
    prepare_terms,
)
from troth_contracts.config_files import as_model
from troth_contracts.errors import InvalidArgument
from troth_contracts.evidence import SafeguardStatus
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms, Slice
from troth_contracts.report import Report
from troth_domain.definitions.catalog import definition_of
from troth_domain.terms import resolve_terms
from troth_metrics.catalog import METRICS
from troth_tables.names import fold
from troth_tables.read.table import Table

Named: TypeAlias = str | Sequence[str] | Mapping[str, str] | None
"""Columns: each COL or NAME=COL, or a mapping from names to columns."""

EACH_LABEL = "{label}"
_OF_A_LABEL = {"task", "positive", "negative", "classes", "objective", "clip", "range"}
"""Settings that describe a label, which a protocol may only name."""


def compare_protocol(
    table: Table,
    source: Source,
    *,
    truth: Named,
    model: Named,
    references: Named,
    columns: Mapping[str, Any],
    settings: CompareSettings,
    layout: LongColumns | None = None,
    model_name: str | None = None,
) -> Report:
    """Judge a table by the terms in a protocol's file, as an evaluation would.

    A label, comparator or slice that is given no column is read from the column of its own name.
    `columns` holds the other fields of `Columns`. With a `layout` the table is long, and the model
    and references are values of its `by` column.
    """
    declaration = read_declaration(source)
    _refuse_other_terms(declaration, settings)
    labels = {name_of(entry): entry for entry in declaration.labels}
    declaration = _with_comparators(table, declaration, references)
    said = _by_reference(table, declaration, references, is_long=layout is not None)
    scores = {name: _per_label(table, given, labels) for name, given in said.items()}
    outcomes, ours = _per_label(table, truth, labels), _per_label(table, model, labels)
    shared = {**columns, "slices": _slices(table, declaration, columns.get("slices") or {})}
    shared["weight"] = columns.get("weight") or declaration.weight
    found = {
        name: as_model(
            {
                **shared,
                "truth": _truth(table, declaration, entry, outcomes.get(name), settings),
                "model": _required(ours, name, "the model"),
                "references": {it: _required(by, name, it) for it, by in scores.items()},
            },
            Columns,
        )
        for name, entry in labels.items()
    }
    model_name = model_name or (min(ours.values()) if len({*ours.values()}) == 1 else "the model")
    if layout:
        table, found = _widened(table, layout, found, settings)
    bound = {
        name: LabelColumns(_label(table, declaration, labels[name], one, settings), one)
        for name, one in found.items()
    }
    terms = _terms(declaration, bound, list(columns.get("slices") or ()))
    unfitted = [
        SafeguardStatus(arm=arm, label=label, status="skipped", reason="no_train_split")
        for arm in terms.arms
        for label in terms.labels
        if arm not in scores
    ]
    prepared = prepare_terms(table, terms, bound, settings, model_name)
    return prepared.judged(settings.seed or terms.seed or 0, unfitted)


def _refuse_other_terms(declaration: Declaration, settings: CompareSettings) -> None:
    given = settings.model_dump(exclude_defaults=True).keys() - {"independent", "seed"}
    if not all(isinstance(entry, Label) for entry in declaration.labels):
        given -= _OF_A_LABEL
    if given:
        raise InvalidArgument(
            "invalid_option",
            f"With a protocol, its file states the terms. Leave out `{min(given)}`, and change it "
            "there.",
        )
    if declaration.method.kind == "runs":
        raise InvalidArgument(
            "protocol_needs_a_server",
            "Pinned runs rest on what a server has sealed. Try these terms with `troth trial`.",
        )


def _entries(table: Table, given: Named) -> list[tuple[str | None, str]]:
    """Each column, with the name that it is given for. A header may itself hold an equals sign."""
    if isinstance(given, Mapping):
        return list(given.items())
    texts = [given] if isinstance(given, str) else given or ()
    parts = [("", "", it) if table.has(it) else it.rpartition("=") for it in texts]
    return [(name or None, column) for name, _, column in parts]


def _per_label(table: Table, given: Named, labels: Mapping[str, Any]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, column in _entries(table, given):
        if name is not None and name not in labels:
            raise InvalidArgument(
                "label_not_found",
                f"The protocol has no label {name!r}. It has {', '.join(labels)}.",
            )
        if name is None and len(labels) > 1 and EACH_LABEL not in column and table.has(column):
            raise InvalidArgument(
                "column_required",
                f"The protocol has the labels {', '.join(labels)}, and {column!r} cannot be all of "
                f"them. Give LABEL=COL for each, or a name such as 'new_{EACH_LABEL}'.",
            )
        found |= {it: column.replace(EACH_LABEL, it) for it in ([name] if name else labels)}
    return found


def _required(by_label: Mapping[str, str], label: str, scorer: str) -> str:
    if label not in by_label:
        raise InvalidArgument(
            "column_required", f"Name the column of {scorer}'s scores for {label!r}: {label}=COL."
        )
    return by_label[label]


def _with_comparators(table: Table, declaration: Declaration, given: Named) -> Declaration:
    """A protocol that names no comparator is tried against those that are given."""
    if declaration.all_comparators:
        return declaration
    labels = [name_of(entry) for entry in declaration.labels]
    names = (
        "reference" if name in labels else (name or column).partition("=")[0]
        for name, column in _entries(table, given)
    )
    others = tuple(name for name in dict.fromkeys(names) if name not in declaration.arms)
    return declaration.model_copy(update={"comparators": others})


def _by_reference(
    table: Table, declaration: Declaration, given: Named, *, is_long: bool
) -> dict[str, list[str]]:
    """What is said of each reference's columns. An arm that is given none is left out."""
    comparators = [name_of(entry) for entry in declaration.all_comparators]
    declared = {fold(name): name for name in (*comparators, *declaration.arms)}
    found: dict[str, list[str]] = {}
    loose = []
    for name, column in _entries(table, given):
        owner, _, label = (name or column).partition("=")
        if fold(owner) in declared:
            found.setdefault(declared[fold(owner)], []).append(f"{label}={column}".lstrip("="))
        else:
            loose.append((name, column))
    unbound = [name for name in comparators if name not in found]
    of_labels = all(name in [*map(name_of, declaration.labels)] for name, _ in loose)
    if loose and len(unbound) == 1 and (len(loose) == 1 or of_labels):
        # One comparator is left, so these are its columns, by label or under another name.
        found[unbound[0]] = [f"{n}={column}" if of_labels else column for n, column in loose]
    elif loose:
        raise InvalidArgument(
            "reference_not_declared",
            f"{loose[0][0] or loose[0][1]!r} is not one of the protocol's references "
            f"({', '.join(declared.values())}). Say which it is, as NAME=COL, or "
            "leave it out.",
        )
    several = len(declaration.labels) > 1 and not is_long
    own = {name: [f"{name}_{EACH_LABEL}" if several else name] for name in comparators}
    return own | found


def _slices(table: Table, declaration: Declaration, given: Mapping[str, str]) -> dict[str, str]:
    """A criterion's column that the table lacks stays unbound, and it is then not evaluated."""
    definition = definition_of(declaration)
    wanted = list(declaration.slice_columns)
    if definition:
        wanted += definition.slices.required
        wanted += [rule.slice for rule in definition.quality or () if rule.slice]
    own = {fold(name): (name, name) for name in wanted if table.has(name)}
    return dict((own | {fold(name): (name, column) for name, column in given.items()}).values())


def _truth(
    table: Table,
    declaration: Declaration,
    entry: str | Label,
    column: str | None,
    settings: CompareSettings,
) -> str | None:
    if isinstance(entry, Label):
        return None if entry.task == "measure" else column or entry.name
    is_measure = _tasks(declaration, entry) == {"measure"} or settings.objective is not None
    return column or (None if is_measure else entry)


def _metrics(declaration: Declaration, label: str) -> list[str]:
    """Those that must fit a label. Among several labels, only one that names it must."""
    if len(declaration.labels) == 1:
        return list(declaration.all_metrics)
    return [one.metric for one in declaration.criteria or () if one.label == label]


def _tasks(declaration: Declaration, label: str) -> set[str]:
    if definition := definition_of(declaration):
        return {definition.task}
    known = [set[str](METRICS[it].tasks) for it in _metrics(declaration, label) if it in METRICS]
    return set.intersection(*known) if known else set()


def _label(
    table: Table,
    declaration: Declaration,
    entry: str | Label,
    columns: Columns,
    settings: CompareSettings,
) -> Label:
    """A label that the protocol only names is known to a server. Here the data describes it."""
    if isinstance(entry, Label):
        return entry
    if definition := definition_of(declaration):
        return definition.label(entry, **({"classes": it} if (it := settings.classes) else {}))
    settings = settings.model_copy(update={"metrics": tuple(_metrics(declaration, entry)) or None})
    return label_of(table, columns, settings).model_copy(update={"name": entry})


def _widened(
    table: Table, layout: LongColumns, found: Mapping[str, Columns], settings: CompareSettings
) -> tuple[Table, dict[str, Columns]]:
    first = next(iter(found.values()))
    long = layout.placed(table, [first.model, *first.references.values()])
    several = len(found) > 1 and EACH_LABEL not in layout.value
    added: dict[str, pl.Series] = {}
    bound = {}
    for label, columns in found.items():
        value = label if several else layout.value.replace(EACH_LABEL, label)
        more, bound[label] = scorer_columns(long, value, columns, settings, [*first.references])
        added |= more
    return cases_with(long, found.values(), added), bound


def _terms(
    declaration: Declaration, bound: Mapping[str, LabelColumns], shown: Sequence[str]
) -> ProtocolTerms:
    """The terms, less those about when data arrives. A study is judged as one look at it all."""
    body = declaration.terms({})
    for name in ("order", "dataset_id", "sequential"):
        body.pop(name, None)
    written = as_model(body, ProtocolTerms)
    labels = {name: one.label for name, one in bound.items()}
    terms = resolve_terms(written, labels, definition_of(written)).terms
    columns = next(iter(bound.values())).columns
    is_serial = terms.dependence == "serial"
    if is_serial != (columns.time is not None) and (
        is_serial or not columns.orders_series(terms.all_metrics)
    ):
        raise InvalidArgument(
            "invalid_option", "`time` and a protocol with `dependence: serial` go together."
        )
    if columns.entity is None and (terms.ties == "entity_key" or terms.weighting == "entity"):
        raise InvalidArgument(
            "entity_required", "The protocol weights rows or breaks ties by entity: give them."
        )
    read = set(map(fold, terms.slice_columns))
    more = [Slice(column=name) for name in shown if fold(name) not in read]
    return terms.model_copy(update={"slices": (*terms.slices, *more)})
