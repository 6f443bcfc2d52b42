"""Which of Troth is installed, and what to install for the rest.

`troth` is the whole product. `troth-client` is a part of the same files, with few dependencies.
"""

import os
from importlib.util import find_spec

from troth_contracts.errors import FailedPrecondition

INSTALL_WHOLE = "run `pip install .` in a clone of its repository"


class NotInstalled(FailedPrecondition, ImportError):
    """This installation lacks a part of Troth. The detail says what to install."""


def is_whole() -> bool:
    return find_spec("troth_judging") is not None


def require_whole(feature: str) -> None:
    if not is_whole():
        raise NotInstalled(
            "not_installed",
            f"{feature} is not in troth-client. Install the whole of troth: {INSTALL_WHOLE}.",
        )


def require_gate_extra(feature: str) -> None:
    # Many environments have Polars for their own reasons, and not the rest of the extra.
    if not all(map(find_spec, ("polars", "clevercsv", "fastexcel"))):
        raise _needs_extra(feature)


def require_polars(feature: str) -> None:
    if find_spec("polars") is None:
        raise _needs_extra(feature)


def require_timestamps_extra(feature: str) -> None:
    if find_spec("rfc3161_client") is None:
        raise _needs_extra(feature, "timestamps")


def _needs_extra(feature: str, extra: str = "gate") -> NotInstalled:
    return NotInstalled(
        "not_installed", f"{feature} needs an extra: pip install 'troth-client[{extra}]'"
    )


def installed_version() -> str:
    """Such as "troth-client 1.2.0"."""
    from importlib.metadata import version

    name = "troth" if is_whole() else "troth-client"
    return f"{name} {version(name)}"


def refuse_mixed_releases(folder: str) -> None:
    """Both distributions write the same files, so two releases of them make one broken mixture.

    It lists the `folder` of packages, since importlib.metadata would slow every start.
    """
    found = sorted(
        name.removesuffix(".dist-info")
        for name in (os.listdir(folder) if os.path.isdir(folder) else ())  # noqa: PTH112, PTH208
        if name.startswith(("troth-", "troth_client-")) and name.endswith(".dist-info")
    )
    if len({name.partition("-")[2] for name in found}) > 1:
        raise NotInstalled(
            "mixed_releases",
            f"{' and '.join(found)} are installed over each other. Run `pip uninstall troth "
            "troth-client`, then install one of them: troth includes the client.",
        )
