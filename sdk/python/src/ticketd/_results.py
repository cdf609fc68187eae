import datetime
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Entry:
    """A key's number in a gapless sequence, or a run of numbers that no key has."""

    number: int
    """The number, or the last of a run."""
    text: str
    period: datetime.date | None
    """The period's first day, if the sequence is dated."""
    assigned_at: datetime.datetime | Any
    """None for lost numbers alone. `Any` spares the callers of `assign` a check."""
    key: str = ""
    scope: str = ""
    date: datetime.date | None = None
    """The document's date, if the ledger stored one."""
    imported: bool = False
    caller: str = ""
    kind: Literal["assigned", "advanced", "lost"] = "assigned"
    first_number: int | None = None
    """The first of a run that was advanced past or lost."""


@dataclass(frozen=True)
class IdText:
    """An ID, and the same in its sequence's template."""

    id: int
    text: str


@dataclass(frozen=True)
class ParsedId:
    """All that a text stands for."""

    id: int
    scope: str
    period: datetime.date | None
    date: str | None = None
    """As much of the document's date as the text shows, such as "2026-03"."""
