from dataclasses import dataclass
from datetime import date, datetime


@dataclass(frozen=True)
class Entry:
    """A key's number in a gapless sequence. `period` is the first day, if the sequence is dated."""

    number: int
    text: str
    period: date | None
    assigned_at: datetime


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
    period: date | None
