"""Options that several commands take."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON, errors included.")]
Anyway = Annotated[
    bool,
    typer.Option("--anyway", help="Spend a fresh holdout even if no confirmatory pass can follow."),
]
Html = Annotated[Path | None, typer.Option(help="Also write the report as a web page.")]
Limit = Annotated[int, typer.Option(min=1, help="List at most this many.")]
Timezone = Annotated[
    str | None, typer.Option(help="The zone of times that have no offset, such as UTC.")
]
DateFormat = Annotated[
    str | None, typer.Option(help="How ambiguous dates are written, such as %d/%m/%Y.")
]
Decimal = Annotated[str | None, typer.Option(help="The decimal mark, if it is ambiguous.")]
Delimiter = Annotated[str | None, typer.Option(help="Between fields, if that is ambiguous.")]
Encoding = Annotated[str | None, typer.Option(help="The text encoding, such as cp1250.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Protocol = Annotated[
    str | None, typer.Option("--protocol", help="Its name or id, where there are several.")
]
Dataset = Annotated[
    str | None, typer.Option("--dataset", help="Its name or id, where there are several.")
]


def pairs(values: Iterable[str] | None, option: str, *, bare: bool = False) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option. With `bare`, NAME alone has an empty value."""
    found: dict[str, str] = {}
    for pair in values or ():
        name, equals, value = pair.partition("=")
        if not (name and (equals or bare)):
            raise typer.BadParameter(f"write {pair!r} as NAME=VALUE", param_hint=option)
        if found.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name!r} is given twice", param_hint=option)
    return found
