"""`troth --help`, with the commands in the order in which each kind of user meets them."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Start here": "demo up",
    "With no server": "compare plan run gate",
    "Judge a model": "declare dataset scores trial evaluate report protocol model holdout",
    "Work from events": "snapshot backtest backtests bundle slot score harness",
    "Follow and verify": "watch console audit receipt verify baselines",
    "Operate": "serve migrate secrets token backup rebuild erase",
}


class Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(9), self.commands[name].get_short_help_str(200))
                        for name in names.split()
                    ]
                )
