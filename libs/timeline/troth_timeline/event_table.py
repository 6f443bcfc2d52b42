"""A snapshot's events, ready for the kernels."""

from functools import cached_property
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from troth_contracts.calendars import UTC_DAYS, Calendar
from troth_timeline.histories import Histories
from troth_timeline.instants import Floats, Mask


class EventTable:
    """A canonical event table, with its histories and its columns as arrays."""

    def __init__(self, events: pl.DataFrame, calendar: Calendar = UTC_DAYS) -> None:
        self.events, self.calendar = events, calendar
        self.histories = Histories.of(events, "time")

    @cached_property
    def values(self) -> Floats:
        """Each event's value. A blank is 0, so it adds nothing to a sum."""
        if "value" not in self.events.columns:
            return np.zeros(0)
        return self.events["value"].fill_null(0).to_numpy()

    @cached_property
    def types(self) -> tuple[list[str], NDArray[np.unsignedinteger]]:
        """The types in lower case, and each event's place among them. A blank's is past the end."""
        if "type" not in self.events.columns:
            return [], np.zeros(self.events.height, np.uint8)
        spellings = self.events["type"].unique().drop_nulls().sort()
        lowered = spellings.str.to_lowercase()
        names = lowered.unique().sort()
        spelt = self.events["type"].cast(pl.Enum([*spellings, ""])).fill_null("")
        codes = spelt.to_physical().to_numpy()
        if not names.equals(spellings):
            merged = np.append(names.search_sorted(lowered).to_numpy(), len(names))
            codes = merged.astype(codes.dtype).take(codes)
        return names.to_list(), codes

    def of_type(self, event_type: str | None) -> Mask:
        if event_type is None:
            return np.ones(self.events.height, np.bool_)
        return self.type_codes(type_spellings(event_type)) >= 0

    def type_codes(self, names: list[str]) -> NDArray[np.int8]:
        """For each event, the place of its type among `names`, or -1."""
        known, codes = self.types
        places = {name: place for place, name in enumerate(names)}
        return np.array([*(places.get(name, -1) for name in known), -1], np.int8).take(codes)


def type_spellings(event_type: str) -> list[str]:
    """How a snapshot may hold a label's type. Those of 0.1.0 may have their accents apart."""
    lowered = event_type.lower()
    return sorted({lowered, normalize("NFC", lowered), normalize("NFD", lowered)})
