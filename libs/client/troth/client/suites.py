"""Declaring a protocol on a suite of cases that exists already, with its comparators' answers."""

from collections.abc import Mapping

from troth.client.calls import Request, Steps, call
from troth.client.datasets import DatasetCalls
from troth.client.declaration import Source, name_of, read_declaration
from troth.client.protocols import declared_parts
from troth.client.scorers import ScorerCalls
from troth.client.steps import parse
from troth.client.uploads import TableLike, is_in_memory, table_name, uploaded
from troth_contracts.declarations import ProtocolRecord
from troth_contracts.errors import InvalidArgument


class SuiteCalls:
    @call
    def declare_on_suite(
        self,
        source: Source,
        suite: TableLike,
        *,
        by: str | None = None,
        case: str = "case",
        value: str = "score",
        where: Mapping[str, str] | None = None,
    ) -> Steps[ProtocolRecord]:
        """Declare a `before_answers` protocol together with all that it pins. For a steward.

        `source` is the protocol's file or mapping, and `suite` is a long table of the comparators'
        answers. Its cases become the dataset, named by the protocol's `dataset`, and its values the
        comparators' sealed scores. `by` is needed if the table has several scorers. `case`, `value`
        and `where` are as in `add_scores`.

        >>> client.declare_on_suite("protocol.yaml", "current.jsonl", case="id", value="passed")
        """
        declaration = read_declaration(source)
        comparators = list(map(name_of, declaration.all_comparators))
        if declaration.order != "before_answers" or declaration.dataset_id:
            raise InvalidArgument(
                "suite_does_not_fit_terms",
                "A protocol on a suite that exists already needs `order: before_answers`, and no "
                "`dataset_id`.",
            )
        if declaration.method.runs or len(declaration.labels) > 1:
            raise InvalidArgument(
                "suite_does_not_fit_terms",
                "A suite gives one label and one run. Use --parts-only, add the dataset and the "
                "comparators' scores, and then declare.",
            )
        name = declaration.dataset or declaration.holdout_id or table_name(suite)
        declaration = declaration.model_copy(update={"dataset": name})
        ids = yield from declared_parts(declaration)
        [label] = map(name_of, declaration.labels)
        # Each call sends the columns that it binds.
        file = suite if is_in_memory(suite) else (yield from uploaded(suite))
        dataset = yield from DatasetCalls.add_dataset(
            self,
            file,
            name=name,
            case=case,
            labels={ids["labels", label]: None},
            slices=sorted(declaration.slice_columns),
            holdout_id=declaration.holdout_id or name,
        )
        for comparator in comparators:
            yield from ScorerCalls.add_scores(
                self,
                file,
                ids.get(("comparators", comparator), comparator),
                dataset=dataset,
                by=by or ("model" if len(comparators) > 1 else None),
                case=case,
                value=value,
                where=where,
            )
        terms = declaration.terms(ids | {("datasets", name): dataset.dataset_id})
        return parse(ProtocolRecord, (yield Request("POST", "/v1/protocols", json=terms)))
