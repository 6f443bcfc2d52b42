"""Bytes to text."""

from charset_normalizer import from_bytes

from troth_contracts.errors import InvalidArgument

_ORDINARY = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp1250", "cp1251"]
_ORDINARY += ["cp932", "gb18030", "cp949", "cp950"]


def to_utf8(data: bytes, name: str, encoding: str | None) -> bytes:
    # A table of codes and numbers is not prose, so no amount of "mess" rules an encoding out.
    text = from_bytes(
        data,
        cp_isolation=[encoding] if encoding else _ORDINARY,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if text is None:
        raise InvalidArgument(
            "unreadable_text",
            f"{name} is not text in {encoding or 'a usual encoding'}. "
            "Save it as UTF-8, or give the right `encoding`.",
        )
    return str(text).encode()
