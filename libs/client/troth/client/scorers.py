"""Models, and the sealed scores of models and comparators."""

from collections.abc import Mapping, Set
from typing import Any, Literal, Unpack

from troth.client.bound_columns import Bound, columns_in
from troth.client.calls import Steps, call
from troth.client.datasets import DatasetCalls, ReadArguments, fitting_protocols
from troth.client.names import Ref, id_of, matches, name_and_version, only, resolve
from troth.client.protocols import bind_labels, labels_by_id
from troth.client.steps import get, listed, post, segment
from troth.client.uploads import TableLike, is_in_memory, upload
from troth_contracts.columns import ColumnsHold, Split
from troth_contracts.datasets import DatasetRecord, ModelRecord, ScoresRecord
from troth_contracts.declarations import ComparatorRecord
from troth_contracts.errors import InvalidArgument, NotFound

Binding = str | Mapping[str, str]
"""A column of scores or predicted classes, or a map of class to probability column."""


class ScorerCalls:
    @call
    def add_model(
        self,
        name: str,
        dataset: Ref | None = None,
        *,
        version: str | None = None,
        configuration: Any = None,
        artifact_digest: str | None = None,
        inputs: Literal["opaque"] | None = None,
        observation_time: bool = False,
        trained_on: Literal["dataset", "external"] = "dataset",
        baseline_unavailable: str | None = None,
    ) -> Steps[ModelRecord]:
        """Register a model against the dataset that will judge it (by default the only one).

        `name` and `version` tell it from the others. `trained_on` is "external" if it did not learn
        from the dataset's train split. `artifact_digest` is what a rollout asks about, and
        `configuration` is held to a protocol's `candidates`. `inputs="opaque"` says that it reads
        what safeguards cannot, `observation_time` that its scores move as time passes, and
        `baseline_unavailable` why no linear safeguard can be fitted.

        >>> model = client.add_model("gbdt", "may", version="3")
        """
        return (
            yield from post(
                ModelRecord,
                "/v1/models",
                name=name,
                dataset_id=(yield from resolve("datasets", dataset)),
                version=version,
                configuration=configuration,
                artifact_digest=artifact_digest,
                inputs=inputs,
                observation_time=observation_time,
                trained_on=trained_on,
                baseline_unavailable=baseline_unavailable,
            )
        )

    @call
    def find_or_add_model(self, name: str, dataset: Ref | None = None) -> Steps[ModelRecord]:
        """The model with this `name`, registered first if the dataset has none.

        The name may be an id, or `NAME@VERSION`.

        >>> model = client.find_or_add_model("gbdt@3", "may")
        """
        if id_of("models", name):
            return (yield from ScorerCalls.model(self, name))
        dataset_id = None if dataset is None else (yield from resolve("datasets", dataset))
        if rows := (yield from matches("models", name, dataset_id=dataset_id)):
            return (yield from ScorerCalls.model(self, only("models", name, rows)))
        name, version = name_and_version(name)
        return (yield from ScorerCalls.add_model(self, name, dataset_id, version=version))

    @call
    def model(self, model: Ref | None = None, *, dataset: Ref | None = None) -> Steps[ModelRecord]:
        """A model by id or `NAME[@VERSION]`, or else the only one.

        `dataset` tells apart models of one name.

        >>> client.model("gbdt@3", dataset="may")
        """
        dataset_id = dataset and (yield from resolve("datasets", dataset))
        model_id = yield from resolve("models", model, dataset_id=dataset_id or None)
        return (yield from get(ModelRecord, f"/v1/models/{model_id}"))

    @call
    def models(self, /, *, limit: int | None = None, **filters: str) -> Steps[list[ModelRecord]]:
        """Models, newest first: all, or `limit` of them.

        Filter by `name`, `version`, `dataset_id` or `artifact_digest`.

        >>> client.models(name="gbdt")
        """
        return listed(ModelRecord, "/v1/models", limit, **filters)

    @call
    def add_scores(
        self,
        table: TableLike,
        scorer: Ref,
        *,
        column: Binding | None = None,
        labels: Mapping[str, Binding] | None = None,
        entity: str | None = None,
        target: str | None = None,
        as_of: str | None = None,
        holds: ColumnsHold | None = None,
        by: str | None = None,
        case: str | None = None,
        value: str | None = None,
        name: str | None = None,
        where: Mapping[str, str] | None = None,
        dataset: Ref | None = None,
        run: str | None = None,
        split: Split = "test",
        partial: bool = False,
        replace: bool = False,
        protocol: Ref | None = None,
        **reading: Unpack[ReadArguments],
    ) -> Steps[ScoresRecord]:
        """Seal a model's or a comparator's scores. The first set for a split and run is final.

        `scorer` is the model or comparator, and `split` the rows that it scored. Give `column`
        where the dataset has one label, and otherwise `labels`, by label. `dataset` is by default
        the model's own, or else the only one, and the key columns `entity` and `target` are named
        as its are. With `protocol`, the scores are checked against it before they are sealed.
        `holds` settles a column of whole numbers that could be "scores" or "classes".

        In a long table, the rows of one `case` are averaged, and `value` is their column. `by` is
        the column of scorers, in which this one has its own name or else `name`. `where` keeps the
        rows that have these values.

        `as_of` is the column of when each score was given, `run` names one run of a scorer that
        varies, and `partial` allows unanswered targets. With `replace`, a steward's scores for a
        comparator take the place of an author's.

        >>> client.add_scores("scores.csv", "gbdt", column="p_churn")
        """
        if sum(map(bool, (column, value, labels))) != 1:
            raise InvalidArgument(
                "score_column_required", "Give one of `column`, `value` and `labels`."
            )
        column = column or value
        dataset_id = None if dataset is None else (yield from resolve("datasets", dataset))
        scorer_id = yield from _scorer_id(scorer, dataset_id)
        if not dataset_id and scorer_id.startswith("mdl_"):
            dataset_id = (yield from ScorerCalls.model(self, scorer_id)).dataset_id
        judged = yield from DatasetCalls.dataset(self, dataset_id)
        if column is not None and len(judged.labels) == 1:
            bound = {judged.labels[0]: column}
        else:
            known = yield from labels_by_id(judged.labels)
            if not labels:
                names = ", ".join(sorted(label.name for label in known.values()))
                raise InvalidArgument(
                    "label_required",
                    f"{judged.name} has the labels {names}. Say which column scores which label.",
                )
            bound = yield from bind_labels(labels, known)
        if not (entity or target or case):
            # A dataset that was built from events hands out only opaque target ids.
            keys = judged.columns
            entity, target = (keys.entity, keys.target) if keys else (None, "target")
        if by or value or where:
            case = case or target or entity
        more = {"holds": holds, "by": by, "case": case, "name": name, "where": where}
        protocol_id = None if protocol is None else (yield from resolve("protocols", protocol))
        anchor = judged.columns.anchor if judged.columns else None
        keyed_by = [entity, target, as_of, by, case, *(where or ())]
        sent = Bound([*keyed_by, *columns_in(bound.values())], [anchor], case)
        if as_of and as_of == anchor and _has_its_outcomes(table, judged):
            # It is the dataset's own table, though the server is sent other columns of it.
            reading["timezone"] = reading.get("timezone") or judged.timezone
            reading["date_format"] = reading.get("date_format") or judged.date_format
        return (
            yield from post(
                ScoresRecord,
                "/v1/scores",
                scorer_id=scorer_id,
                dataset_id=judged.dataset_id,
                file_id=(yield from upload(table, sent)),
                columns={"entity": entity, "target": target, "as_of": as_of, "labels": bound}
                | {key: given for key, given in more.items() if given},
                run=run,
                split=split,
                partial=partial,
                replace=replace or None,
                protocol_id=protocol_id,
                **reading,
            )
        )

    @call
    def evident_protocol(self, dataset: Ref | None, comparators: Set[str]) -> Steps[str | None]:
        """The id of the one live protocol that fits the dataset, if it has these comparators.

        `comparators` are ids.

        >>> protocol_id = client.evident_protocol("may", set())
        """
        rows = yield from fitting_protocols(dataset)
        if len(rows) != 1 or rows[0].get("withdrawal"):
            return None
        named = set(rows[0]["terms"].get("comparator_ids", ()))
        return str(rows[0]["protocol_id"]) if comparators <= named else None

    @call
    def score_set(self, scores_id: str) -> Steps[ScoresRecord]:
        """One sealed set of scores, by its `scores_id`.

        >>> client.score_set(protocol.pinned_scores[0]).counts
        """
        return get(ScoresRecord, f"/v1/scores/{segment(scores_id)}")

    @call
    def scores(self, /, *, limit: int | None = None, **filters: str) -> Steps[list[ScoresRecord]]:
        """Sealed score sets, newest first: all, or `limit` of them.

        Filter by `dataset_id`, `scorer_id` or `split`.

        >>> client.scores(scorer_id=model.model_id)
        """
        return listed(ScoresRecord, "/v1/scores", limit, **filters)


def _has_its_outcomes(table: TableLike, dataset: DatasetRecord) -> bool:
    if not (dataset.columns and is_in_memory(table)):
        return False
    from troth_tables.read.reader import read_table

    return all(map(read_table(table, keep_totals=True).has, dataset.columns.names()))


def _scorer_id(scorer: Ref, dataset_id: str | None) -> Steps[str]:
    if known := id_of("comparators" if isinstance(scorer, ComparatorRecord) else "models", scorer):
        return known
    name = str(scorer)
    rows = yield from matches("models", name, dataset_id=dataset_id)
    rows += yield from matches("comparators", name)
    if not rows:
        raise NotFound(
            "scorer_unknown",
            f"No model or comparator is called {name!r}. Add the model, or declare the comparator.",
        )
    return only("scorers", name, rows)
