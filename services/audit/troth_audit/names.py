"""The index of names: which words find an entry, and how a reader's words are matched to them.

Words are folded here and not in PostgreSQL, whose idea of case depends on how it was set up. The
stored index holds what these rules gave, so a change to them needs a migration that fills it again.
"""

import re
from collections.abc import Iterator
from typing import Any
from unicodedata import ucd_3_2_0

import msgspec

from troth_contracts.base import DEFAULT_PROJECT, ID_PATTERN
from troth_contracts.events import kind_of

_ID = re.compile(ID_PATTERN)
_ACCENTS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"@?[0-9a-z\xa1-\U0010ffff]+")
_DIGEST = re.compile("[0-9a-f]{32,}")
_VERSION = re.compile(r"@.*[0-9]")
# These keep a row far within the megabyte of a tsvector, so that no append can fail on it.
_WORD_CHARACTERS = 24
_TEXT_CHARACTERS = 4000
_QUERY_WORDS = 12


class _Named(msgspec.Struct, gc=False):
    """The fields of an event's data that people name things in, or write."""

    name: Any = None
    artifact_digest: Any = None
    holdout_id: Any = None
    slot: Any = None
    suite: Any = None
    by: Any = None
    reason: Any = None
    note: Any = None
    terms: Any = None


class _Data(_Named):
    version: Any = None
    metrics: Any = None
    labels: Any = None
    project: str = DEFAULT_PROJECT


class _Entry(msgspec.Struct, gc=False):
    type: str
    subject: str
    data: _Data


_decode = msgspec.json.Decoder(_Entry).decode
_NAMING_FIELDS = len(_Named.__struct_fields__)


def fold(text: str) -> str:
    """Without case, accents or variant forms: "Größe" is "grosse". One fixed version of Unicode
    decomposes it, so that every Python agrees."""
    return _ACCENTS.sub("", ucd_3_2_0.normalize("NFKD", text).casefold())


def words_in(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def lexemes_of(body: bytes) -> str | None:
    """What an entry is indexed under, between spaces, or None if it names nothing.

    Every ending of each word is there, so a search by beginnings finds any part of a word.
    """
    entry = _decode(body)
    data = entry.data
    named = [value for value in msgspec.structs.astuple(data)[:_NAMING_FIELDS] if value]
    if not named:
        return None
    metrics = data.metrics if data.by else None  # A bypass's are names, and others' are figures.
    texts = [*_strings([data.version and f"@{data.version}", named, metrics])]
    ids = {id_ for id_ in (entry.subject, *texts, *_strings(data.labels)) if _ID.fullmatch(id_)}
    written = fold(" ".join(text for text in texts if text not in ids))[:_TEXT_CHARACTERS]
    endings = {
        word[start : start + _WORD_CHARACTERS]
        for word in _WORD.findall(written)
        for start in range(1 if _DIGEST.fullmatch(word) else len(word))
    }
    if not endings:
        return None
    tags = {f"project/{data.project}", f"kind/{kind_of(entry.type)}", *(f"id/{i}" for i in ids)}
    return " ".join(sorted(endings | tags))


def query_terms(query: str) -> list[str]:
    """A tsquery for each of the reader's longest words. An id is matched whole, as is the version
    in `gbdt@2`."""
    ids = [part for part in query.split() if _ID.fullmatch(part)]
    words = set(words_in(" ".join(part for part in query.split() if part not in ids)))
    terms = [f"'id/{id_}'" for id_ in ids] + [
        f"'{word[:_WORD_CHARACTERS]}'" + ("" if _VERSION.fullmatch(word) else ":*")
        for word in sorted(words, key=lambda word: (-len(word), word))
    ]
    return terms[:_QUERY_WORDS]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
