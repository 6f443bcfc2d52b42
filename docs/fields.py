"""A pydantic model as Markdown: its docstring, then each field's values, default and meaning."""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_LIMITS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


@cache
def _attribute_docstrings(file: str) -> dict[tuple[str, str], str]:
    """By class and attribute. Python keeps none, so they are read from the source."""
    found = {}
    for owner in ast.parse(Path(file).read_text(encoding="utf-8")).body:
        if isinstance(owner, ast.ClassDef):
            for pair in pairwise(owner.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        found[owner.name, name] = inspect.cleandoc(text)
    return found


def _docstring(model: type[BaseModel], name: str) -> str | None:
    owner = next(it for it in model.__mro__ if name in inspect.get_annotations(it))
    return _attribute_docstrings(inspect.getfile(owner)).get((owner.__name__, name))


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _models_in(field: FieldInfo) -> list[type[BaseModel]]:
    classes = (part for part in _parts(field.annotation) if inspect.isclass(part))
    return list(dict.fromkeys(it for it in classes if issubclass(it, BaseModel)))


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) and value.strip() else json.dumps(value)}`"


def _facts(field: FieldInfo, inputs: bool) -> Iterator[str]:
    for model in _models_in(field):
        yield f"[{model.__name__}](#{model.__name__.lower()})"
    literals = (part for part in _parts(field.annotation) if get_origin(part) is Literal)
    choices = [_code(value) for part in literals for value in get_args(part)]
    if choices and "`*`" not in choices:  # A wildcard stands beside names, so no list is whole.
        yield " or ".join(choices)
    if not inputs:
        return
    for constraint in field.metadata:
        for name, words in _LIMITS.items():
            if (limit := getattr(constraint, name, None)) is not None:
                yield f"{words} {limit:,}"
    if field.is_required():
        yield "required"
    elif isinstance(field.default, str | int | float):
        yield f"default {_code(field.default)}"


def describe(
    model: type[BaseModel], *, inputs: bool = True, spell: Callable[[str], str] = str
) -> Iterator[str]:
    """One model's blocks. With `inputs`, users write it, so limits and defaults are shown too."""
    if model.__doc__:
        yield inspect.cleandoc(model.__doc__)
    items = []
    for name, field in model.model_fields.items():
        facts = "; ".join(_facts(field, inputs))
        meaning = " ".join(filter(None, (field.description, _docstring(model, name))))
        item = f"**`{spell(field.alias or name)}`**{f' ({facts})' if facts else ''}"
        item += f": {meaning}" if meaning else ""
        items.append("- " + textwrap.indent(re.sub(r"\n\n(?=- )", "\n", item), "  ").lstrip())
    yield "\n".join(items)


def describe_nested(
    *models: type[BaseModel],
    inputs: bool = True,
    elsewhere: dict[type[BaseModel], str] | None = None,
) -> Iterator[str]:
    """A section for each model, and for each model inside them. `elsewhere` has others' pages."""
    waiting, seen = list(models), set(models)
    while waiting:
        model = waiting.pop(0)
        yield f"## {model.__name__}"
        if page := (elsewhere or {}).get(model):
            yield f"See [its own reference]({page}#{model.__name__.lower()})."
            continue
        yield from describe(model, inputs=inputs)
        for inner in (it for field in model.model_fields.values() for it in _models_in(field)):
            if inner not in seen:
                seen.add(inner)
                waiting.append(inner)
