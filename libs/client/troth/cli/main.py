"""The `troth` command: finds the commands, and turns whatever stops one into an exit code."""

import atexit
import gc
import io
import pkgutil
import sys
import traceback
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from troth.cli import commands
from troth.cli.output import ExitCode, print_refusal
from troth.client.connection import choosing_project
from troth.installation import installed_version, require_gate_extra, require_whole
from troth_contracts.refusals import as_refusal

SECTIONS = {
    "Start here": "demo up",
    "With no server": "compare leaderboard plan run gate",
    "Judge a model": "declare dataset scores marks trial evaluate cancel report protocol model "
    "study holdout",
    "Work from events": "snapshot backtest backtests bundle slot score harness",
    "Follow and verify": "watch console audit receipt verify baselines",
    "Operate": "serve migrate secrets project token backup rebuild erase gc",
}

NOT_IN_THE_CLIENT = "demo up compare leaderboard plan run score serve migrate secrets token rebuild"


def _choose_project(ctx: typer.Context, project: str | None) -> None:
    if project is not None:
        ctx.with_resource(choosing_project(project))


# `troth project --help` tells of it, so that someone who works alone never meets it.
_Project = Annotated[str | None, typer.Option(hidden=True, callback=_choose_project)]


@cache
def _project_option() -> Any:
    """Typer makes options only from signatures."""

    def signature(project: _Project = None) -> None: ...

    app = typer.Typer(add_completion=False)
    app.command()(signature)
    (option,) = typer.main.get_command(app).params
    option.expose_value = False
    return option


class StrictCommand(TyperCommand):
    """Takes --project, and refuses a second value of a single-valued option, of which Click would
    keep the last."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not any("--project" in param.opts for param in self.params):
            self.params.append(_project_option())

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not option.multiple:
                if option.is_flag and not option.secondary_opts:
                    continue
                problem = f"it is given {count} times, and takes one value. Keep one."
                raise typer.BadParameter(problem, ctx, option)
        return super().parse_args(ctx, args)


class SectionedGroup(TyperGroup):
    """Lists the commands in the order in which each kind of user meets them."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [
                        (name.ljust(9), self.commands[name].get_short_help_str(200))
                        for name in names.split()
                    ]
                )


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(installed_version())
        raise typer.Exit


def _options(
    project: _Project = None,
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_print_version),
    ] = False,
) -> None:
    """Pre-registered model evaluation, with verdicts that anyone can verify.

    Start with `troth demo`. Commands that need a server read TROTH_URL and TROTH_TOKEN, or else
    talk to the one that `troth up` started.
    """


def build(command: str | None = None) -> typer.Typer:
    """A command named like its module is loaded alone. Anything else loads them all."""
    app = typer.Typer(
        callback=_options,
        cls=SectionedGroup,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
        epilog="Exit codes: 0 success or pass; 1 measured and failed, or verification failed; "
        "2 wrong usage; 3 refused, or unusable input; 4 incomplete, or a pass that is not "
        "confirmatory.",
    )
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in [command] if command in modules else modules:
        import_module(f"{commands.__name__}.{name}").register(app)
    _make_strict(app)
    return app


def _make_strict(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = StrictCommand
    for group in app.registered_groups:
        if group.typer_instance:
            _make_strict(group.typer_instance)


def _require_installed(command: str) -> None:
    if command in NOT_IN_THE_CLIENT.split():
        require_whole(f"`troth {command}`")
    elif command == "gate":
        require_gate_extra("`troth gate`")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the console's code page lacks must not cost the user their result.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if arguments and {"-h", "--help"}.isdisjoint(arguments):
            _require_installed(arguments[0])
        build(arguments[0] if arguments else None)(arguments, prog_name="troth")
    except Exception as error:
        if refusal := as_refusal(error):
            print_refusal(refusal, as_json="--json" in arguments)
        else:
            traceback.print_exc()
        # Python's own exit code for a crash is 1, which here would mean "measured and failed".
        sys.exit(ExitCode.REFUSED)


def as_a_process() -> None:
    """A command spends most of its time in imports, whose objects are never garbage."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    main()
