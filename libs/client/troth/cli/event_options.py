"""Options that the commands on event data share."""

from datetime import UTC, date, datetime, time
from typing import Annotated
from zoneinfo import ZoneInfo

import typer

from troth.cli.options import pairs

With = Annotated[
    list[str] | None,
    typer.Option(
        "--with",
        metavar="[LABEL=]SCORER",
        help="module:function, or a .onnx file. Repeat it with LABEL= for one scorer a label.",
    ),
]
Bundle = Annotated[str | None, typer.Option(help="A bundle's id or NAME[@VERSION].")]
Slot = Annotated[str | None, typer.Option(help="Whichever bundle is active in this slot.")]


def scoring(values: list[str] | None) -> str | dict[str, str] | None:
    if values and len(values) == 1 and "=" not in values[0]:
        return values[0]
    return pairs(values, "--with") or None


def instant(text: str, timezone: str | None, option: str, *, end_of_day: bool = False) -> datetime:
    """A time with an offset. With `timezone`, also one without, or a date."""
    try:
        moment = datetime.fromisoformat(text.strip())
        if end_of_day and len(text.strip()) <= len(date.max.isoformat()):
            moment = datetime.combine(moment.date(), time.max)
        if moment.tzinfo is None and timezone:
            moment = moment.replace(tzinfo=UTC if timezone.upper() == "UTC" else ZoneInfo(timezone))
    except ValueError:
        raise typer.BadParameter(
            f"write {text!r} as 2026-03-01T00:00:00Z, or as 2026-03-01 with --timezone",
            param_hint=option,
        ) from None
    except (KeyError, OSError):
        raise typer.BadParameter(
            "give an IANA time zone, such as UTC or Europe/Berlin", param_hint="--timezone"
        ) from None
    if moment.tzinfo is None:
        raise typer.BadParameter(f"{text!r} has no offset: add --timezone", param_hint=option)
    return moment
