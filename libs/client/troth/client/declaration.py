"""One file that declares a protocol together with its labels and comparators."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import Discriminator, Field, Tag

from troth_contracts.base import Name
from troth_contracts.config_files import as_model
from troth_contracts.declarations import ComparatorRequest
from troth_contracts.errors import InvalidArgument
from troth_contracts.labels import Label
from troth_contracts.protocol import MAX_CRITERIA, MODEL, ProtocolTerms

Source: TypeAlias = str | PathLike[str] | Mapping[str, Any]
"""The path of a YAML or JSON file, or what such a file holds."""

_BY_SHAPE = Discriminator(lambda entry: "<new>" if isinstance(entry, dict | Label) else "<known>")
_Known = Annotated[Name, Tag("<known>")]


class Declaration(ProtocolTerms):
    """A protocol's terms, with names for ids. A label or comparator is spelled out, or named."""

    labels: tuple[Annotated[_Known | Annotated[Label, Tag("<new>")], _BY_SHAPE], ...] = Field(  # type: ignore[assignment]
        min_length=1, max_length=MAX_CRITERIA
    )
    comparators: tuple[
        Annotated[_Known | Annotated[ComparatorRequest, Tag("<new>")], _BY_SHAPE], ...
    ] = Field(default=(), max_length=MAX_CRITERIA)
    dataset: Name | None = None

    @property
    def all_comparators(self) -> tuple[str | ComparatorRequest, ...]:
        return (*self.comparators, *self.comparator_ids)

    def terms(self, ids: Mapping[tuple[str, str], str]) -> dict[str, Any]:
        """The body of POST /v1/protocols. `ids` is keyed by (collection, name), and a name that it
        lacks stays as it is. Defaults stay unsaid, since they could contradict a definition."""
        body = self.model_dump(mode="json", exclude_unset=True, exclude={"comparators", "dataset"})

        def known(kind: str, entry: str | Label | ComparatorRequest) -> str:
            return ids.get((kind, name_of(entry)), name_of(entry))

        body["labels"] = [known("labels", label) for label in self.labels]
        body["comparator_ids"] = [known("comparators", one) for one in self.all_comparators]
        for pair in body.get("diagnostics", ()):
            pair.update({side: known("comparators", scorer) for side, scorer in pair.items()})
        if self.thresholds:
            body["thresholds"] = {known("comparators", k): at for k, at in self.thresholds.items()}
        for entry in (*body.get("detection_quality", ()), *(body.get("criteria") or ())):
            if entry.get("label"):
                entry["label"] = known("labels", entry["label"])
        if self.dataset:
            body["dataset_id"] = known("datasets", self.dataset)
        return body


def name_of(entry: str | Label | ComparatorRequest) -> str:
    return entry if isinstance(entry, str) else entry.name


def read_declaration(source: Source) -> Declaration:
    declaration = as_model(source, Declaration)
    if declaration.dataset and declaration.dataset_id:
        raise InvalidArgument("dataset_given_twice", "Keep one of `dataset` and `dataset_id`.")
    if taken := {MODEL, *declaration.arms} & set(map(name_of, declaration.all_comparators)):
        raise InvalidArgument(
            "comparator_name_reserved",
            f"{min(taken)!r} already means another scorer of this protocol. "
            "Give the comparator another name.",
        )
    definition = declaration.definition
    if isinstance(definition, str) and "://" not in definition:
        from troth_domain.definitions.catalog import resolve

        # A server never reads paths, so a local definition travels whole.
        folder = Path() if isinstance(source, Mapping) else Path(source).parent
        whole = resolve(definition, relative_to=folder).document()
        return declaration.model_copy(update={"definition": whole})
    return declaration
