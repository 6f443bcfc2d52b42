"""`troth serve`."""

from typing import Annotated

import typer

from troth.cli.options import Json


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    name: Annotated[
        str, typer.Argument(help="audit, protocol-registry, evaluation, backtest or verdict.")
    ],
    host: Annotated[
        str, typer.Option(envvar="TROTH_HTTP_HOST", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="TROTH_HTTP_PORT", min=1, max=65535)] = 8470,
    metrics_port: Annotated[
        int | None,
        typer.Option(
            envvar="TROTH_METRICS_PORT",
            min=1,
            max=65535,
            help="Serve Prometheus metrics on this port.",
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run one service, configured by TROTH_* variables. SIGTERM drains it."""
    from troth_runtime.hosting import serve as run

    run(name, host, port, metrics_port)
