"""How numbers and times are written, in every report and format."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import product

from troth_contracts.calendars import Calendar, TimeUnit
from troth_contracts.evidence import Interval

_OVERRIDES = re.compile("[\u202a-\u202e\u2066-\u2069]")


def number(value: float | None, *, signed: bool = False, digits: int = 0) -> str:
    """Four significant digits, or three and a sign for a difference. Whole from 1,000 up.

    `digits` asks for more of them.
    """
    if value is None:
        return "undefined"
    style = f".{max(digits, 3 if signed else 4)}g"
    if 1000 <= abs(value) < 1e12:
        style = f",.{max(digits - len(str(int(abs(value)))), 0)}f"
    return format(value + 0.0, "+" + style if signed and value else style)


def digits_apart(values: Iterable[float | None], bounds: Iterable[float | None]) -> int:
    """The fewest digits at which no value is written like a bound that it differs from."""
    pairs = [(a, b) for a, b in product(values, bounds) if a is not None and b is not None]

    def tell_apart(digits: int) -> bool:
        return all(a == b or f"{a:.{digits}g}" != f"{b:.{digits}g}" for a, b in pairs)

    return next((n for n in range(3, 17) if tell_apart(n) and tell_apart(max(n, 4))), 17)


def figure(value: float | None, *, signed: bool = False, digits: int = 0) -> str | None:
    """A number for a table, where an unknown one leaves its cell empty."""
    return None if value is None else number(value, signed=signed, digits=digits)


def count(value: int | None) -> str | None:
    return None if value is None else f"{value:,}"


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def interval(ci: Interval | None, *, signed: bool = True, digits: int = 0) -> str:
    return " to ".join(number(end, signed=signed, digits=digits) for end in ci) if ci else "none"


def level(confidence: float) -> str:
    """A confidence level, such as 95% or 98.75%. However high, it is never written as 100%."""
    texts = (f"{100 * confidence:.{digits}g}" for digits in range(6, 18))
    return next((text for text in texts if text != "100"), "100") + "%"


def shortened(name: str, most: int = 60) -> str:
    """A name that leaves room for the figures. Both ends stay, since names often differ at one."""
    return name if len(name) <= most else f"{name[: most - most // 3 - 3]}...{name[-(most // 3) :]}"


def in_reading_order(value: object) -> object:
    r"""Text with its direction overrides written out, as \u202e, so that none reverses a line."""
    if type(value) is not str:
        return value
    return _OVERRIDES.sub(lambda found: ascii(found[0])[1:-1], value)


def timestamp(time: datetime, time_unit: TimeUnit | None = None) -> str:
    if time_unit:
        return Calendar(time_unit=time_unit).written(time)
    return time.strftime("%Y-%m-%d %H:%M:%SZ")
