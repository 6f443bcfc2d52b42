"""Where a file or folder lies in object storage, and whether it lies under a prefix."""

import re
from typing import NamedTuple, Self

from troth_contracts.errors import InvalidArgument

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_URL = re.compile(r"(s3|gs|az)://([a-z0-9][a-z0-9._-]{0,221})(?:/(.*))?", re.DOTALL)
_READ_TWO_WAYS = re.compile(r"[%\\?#*\x00-\x1f\x7f]")


def is_url(source: object) -> bool:
    """Whether this is text that names a place on a server, and not a path."""
    return isinstance(source, str) and _SCHEME.match(source) is not None


class Location(NamedTuple):
    scheme: str
    bucket: str
    steps: tuple[str, ...]
    """What stands between the slashes of its key."""

    @classmethod
    def of(cls, url: str) -> Self:
        """Nothing is decoded or resolved, so the key that is checked is the key that is read."""
        found = _URL.fullmatch(url)
        if found is None:
            raise _invalid("Write it as s3://BUCKET/KEY, gs://BUCKET/KEY or az://CONTAINER/KEY.")
        steps = tuple(found[3].removesuffix("/").split("/")) if found[3] else ()
        if {"", ".", ".."} & set(steps) or _READ_TWO_WAYS.search(found[3] or ""):
            raise _invalid(
                "Write its key plainly, without .., //, %, \\, ?, # or *. To take several files, "
                "or one with such a name, give their folder."
            )
        return cls(found[1], found[2], steps)

    @property
    def key(self) -> str:
        return "/".join(self.steps)

    def holds(self, other: "Location") -> bool:
        """By whole steps, so that `events` does not hold `events-private`."""
        return self[:2] == other[:2] and other.steps[: len(self.steps)] == self.steps

    def __str__(self) -> str:
        return f"{self.scheme}://{self.bucket}/{self.key}"


def _invalid(advice: str) -> InvalidArgument:
    # It is not quoted, since a URL may hold a password or a signature.
    return InvalidArgument("invalid_source", f"Troth cannot copy from that address. {advice}")
