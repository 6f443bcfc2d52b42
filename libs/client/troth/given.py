"""Settings as a Python caller may give them: a model, a mapping, or the path of a file."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from pydantic import ValidationError

from troth.config_files import Model, read_model
from troth.refusals import invalid_fields


def as_model(given: Model | Mapping[str, Any] | str | PathLike[str], model: type[Model]) -> Model:
    if isinstance(given, str | PathLike):
        return read_model(given, model)
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise invalid_fields(error) from None
