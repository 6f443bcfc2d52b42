"""pydantic's complaints about a document, in words for whoever wrote it."""

from collections.abc import Mapping, Sequence
from typing import Any

from troth_contracts.base import FINGERPRINT_PATTERN, ID_PATTERN, ONE_LINE_PATTERN, PROJECT_PATTERN

_MOST_SHOWN = 8
_PATTERNS = {
    ID_PATTERN: "This is not an id, which is three letters, an underscore and 32 hex digits",
    FINGERPRINT_PATTERN: "This is not a fingerprint, which is sha256: and 64 hex digits",
    ONE_LINE_PATTERN: "A name may hold no line break, tab or other control character",
    PROJECT_PATTERN: "Give up to 63 lower-case letters, digits, - and _, and start with no - or _",
}


def describe_errors(problems: Sequence[Mapping[str, Any]], skip: int = 0) -> str:
    """`skip` leading parts of each place are not the user's. No value is quoted."""
    inner = {tuple(each["loc"][:n]) for each in problems for n in range(len(each["loc"]))}
    # A list whose items were refused is then also said to be too short.
    told = [p for p in problems if not (p["type"] == "too_short" and tuple(p["loc"]) in inner)]
    lines = [_complaint(problem, skip) for problem in told[:_MOST_SHOWN]]
    if len(told) > _MOST_SHOWN:
        lines.append(f"{len(told) - _MOST_SHOWN} more")
    return "; ".join(lines).rstrip(".") + "."


def _complaint(problem: Mapping[str, Any], skip: int) -> str:
    parts = map(str, problem["loc"][skip:] or problem["loc"])
    place = ".".join(part for part in parts if not part.startswith("<"))  # A union's branch.
    message = _in_plain_words(problem)
    return f"{place}: {message}" if place else message


def _in_plain_words(problem: Mapping[str, Any]) -> str:
    """Whoever writes YAML or JSON has lists and mappings, and no tuples or classes."""
    limits = problem.get("ctx") or {}
    match problem["type"]:
        case "extra_forbidden":
            return "There is no such field. Check its spelling and where it stands"
        case "tuple_type" | "list_type" | "set_type" | "frozen_set_type":
            return "Give a list, such as [a, b], or [a] for one item"
        case "dict_type" | "model_type" | "model_attributes_type":
            return "Give a mapping, such as {name: value}"
        case "too_short" if "min_length" in limits:
            return f"Give at least {_items(limits['min_length'])}"
        case "too_long" if "max_length" in limits:
            return f"Give at most {_items(limits['max_length'])}"
        case "string_pattern_mismatch" if limits.get("pattern") in _PATTERNS:
            return _PATTERNS[limits["pattern"]]
    return str(problem["msg"]).removeprefix("Value error, ")


def _items(count: int) -> str:
    return "one item" if count == 1 else f"{count:,} items"
