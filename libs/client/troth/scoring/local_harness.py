"""The injection harness with no server."""

from collections.abc import Mapping
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from troth.client.declaration import Source, name_of, read_declaration
from troth.scoring.scorers import Scoring, UserScorer
from troth_contracts.columns import ReadOptions
from troth_contracts.config_files import as_model
from troth_contracts.event_data import EventColumns
from troth_contracts.injection import Fixture, InjectionResult
from troth_contracts.labels import Label
from troth_contracts.protocol import ProtocolTerms
from troth_contracts.scoring import ScoringTask
from troth_domain.definitions.catalog import definition_of
from troth_domain.terms import resolve_terms
from troth_ledger.canonical import content_id
from troth_tables.read.reader import read_table
from troth_tables.roles import Role
from troth_timeline.backtest.censor_clock import censor_clock
from troth_timeline.backtest.terms import binary_labels
from troth_timeline.event_table import EventTable
from troth_timeline.events import bind_events
from troth_timeline.features import feature_names, type_counts
from troth_timeline.id_maps import under_real_keys
from troth_timeline.injection.books import make_books
from troth_timeline.injection.grading import DetectionCriteria, check_fixture, grade
from troth_timeline.partitions import InMemory, whole
from troth_timeline.scoring_batches import make_batch


def harness(
    protocol: Source,
    fixture: Mapping[str, Any] | str | PathLike[str],
    scoring: Scoring,
    *,
    stream: tuple[pl.DataFrame, datetime] | None = None,
    observation_time: bool = False,
) -> tuple[InjectionResult, dict[str, list[str]]]:
    """The result, and by label id the keys that were alerted in the control book.

    `protocol` is what `troth declare` takes. `stream` is a canonical event table with its censor
    clock. Without it the events are generated.
    """
    terms, labels = _declared(protocol)
    planting, scorer = as_model(fixture, Fixture), UserScorer(scoring)
    books = make_books(planting, labels, stream and ([InMemory(stream[0])], stream[1]))
    check_fixture(DetectionCriteria.of(terms), planting, books, labels)
    events = whole(books.planted)
    types = type_counts(EventTable(events), np.ones(events.height, np.bool_))
    features = feature_names(types, has_values=True)
    wanted = {label_id: labels[label_id].name for label_id in books.planted_in}

    def scored(events: pl.DataFrame, step: int) -> pl.DataFrame:
        table, id_map = make_batch(events, books.cutoff, b"", f"{planting.seed} {step}")
        task = ScoringTask(
            step=step,
            steps=2,
            cutoff=books.cutoff,
            entities=id_map.height,
            labels=wanted,
            features=features,
            observation_time=observation_time,
        )
        answers = scorer.score(table, task).rename({key: Role.SCORE.column(key) for key in wanted})
        return under_real_keys(id_map, answers, wanted)

    planted, control = scored(events, 1), scored(whole(books.control), 2)
    return grade(terms, labels, planting, books, planted_scores=planted, control_scores=control)


def read_stream(
    path: Path, reading: ReadOptions, now: datetime, complete_through: datetime | None
) -> tuple[pl.DataFrame, datetime]:
    """A table with the columns entity and time, and perhaps type and value."""
    table = read_table(path, options=reading)
    optional = {name: name for name in ("type", "value") if table.has(name)}
    events = bind_events([table], EventColumns(entity="entity", time="time", **optional))
    return events, censor_clock(events, now=now, complete_through=complete_through)


def _declared(source: Source) -> tuple[ProtocolTerms, dict[str, Label]]:
    """With the ids that a registry would give, so that the protocol's fingerprint is the same."""
    declaration = read_declaration(source)
    labels, ids = {}, {}
    for entry in declaration.labels:
        label = entry if isinstance(entry, Label) else Label(name=entry, task="binary")
        ids["labels", label.name] = content_id("lbl", label.document())
        labels[ids["labels", label.name]] = label
    for other in declaration.all_comparators:
        document = {"name": other} if isinstance(other, str) else other.document()
        ids["comparators", name_of(other)] = content_id("cmp", document)
    terms = ProtocolTerms.model_validate(declaration.terms(ids))
    resolved = resolve_terms(terms, labels, definition_of(terms), references_required=False)
    return resolved.terms, binary_labels(labels)
