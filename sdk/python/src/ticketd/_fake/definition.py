"""A fake sequence's options, and the days and numbers that follow from them."""

import re
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime, timedelta, timezone
from typing import Literal
from zoneinfo import ZoneInfo

from ticketd._arguments import MAX_ID
from ticketd._errors import TicketdError
from ticketd._settings import invalid

_STRATEGIES = ("auto-increment", "snowflake", "ordered", "gapless")
_PREFIXES = {"year": "%Y", "month": "%Y%m", "day": "%Y%m%d"}


@dataclass(frozen=True)
class Definition:
    strategy: Literal["auto-increment", "snowflake", "ordered", "gapless"] = "auto-increment"
    template: str | None = None
    _: KW_ONLY
    start: int = 1
    max: int = MAX_ID
    dated: Literal["day", "month", "year"] | None = None
    zone: str = "UTC"
    year_starts: str = "01-01"
    day_starts: str = "00:00"
    digits: int = 6

    def __post_init__(self) -> None:
        if self.strategy not in _STRATEGIES:
            raise invalid(f"a strategy is one of {', '.join(_STRATEGIES)}; got {self.strategy!r}")
        if fault := self._fault():
            raise TicketdError("INVALID_DEFINITION", fault)

    def _fault(self) -> str | None:
        if self.dated not in (None, *_PREFIXES):
            return f'dated is "day", "month" or "year"; got {self.dated!r}'
        if self.dated and self.strategy not in ("ordered", "gapless"):
            return "only an ordered or gapless sequence is dated"
        if not 0 <= self.start <= self.max <= MAX_ID:
            return f"start and max must be in order, from 0 to {MAX_ID}"
        if self.year_starts != "01-01" and self.dated != "year":
            return 'year_starts needs dated="year"'
        if not re.fullmatch(r"([01]\d|2[0-3]):[0-5]\d", self.day_starts):
            return f'day_starts is a time such as "04:00"; got {self.day_starts!r}'
        try:
            date.fromisoformat(f"2001-{self.year_starts}")
        except ValueError:
            return f'year_starts is a day such as "04-01"; got {self.year_starts!r}'
        try:
            self.today()
        except (KeyError, ValueError):
            return f'zone is an IANA name such as "Europe/Oslo"; got {self.zone!r}'
        return None

    def today(self) -> date:
        """By the test's clock, which may be frozen."""
        now = datetime.now(timezone.utc if self.zone == "UTC" else ZoneInfo(self.zone))
        hours, minutes = map(int, self.day_starts.split(":"))
        return (now - timedelta(hours=hours, minutes=minutes)).date()

    def first_day(self, day: date) -> date:
        """Of its period."""
        if self.dated == "year":
            year = day.year - (f"{day:%m-%d}" < self.year_starts)
            return date.fromisoformat(f"{year}-{self.year_starts}")
        return day.replace(day=1) if self.dated == "month" else day

    def takes(self, day: date) -> bool:
        return day.year >= 2000 and 2000 <= self.first_day(day).year <= 2099

    def period_of(self, day: date) -> str | None:
        return self.first_day(day).isoformat() if self.dated else None

    @property
    def prefix(self) -> str:
        """The format of the date that leads a dated ordered ID."""
        return _PREFIXES[self.dated] if self.dated and self.strategy == "ordered" else ""

    @property
    def numbers(self) -> range:
        """Those that a scope gives in a period."""
        return range(1, 10**self.digits) if self.prefix else range(self.start, self.max + 1)

    def id_of(self, number: int, day: date) -> int:
        return int(f"{self.first_day(day).strftime(self.prefix)}{number:0{self.digits}}")

    def split(self, id: int) -> tuple[int, date]:
        """The inverse of `id_of`, for an ID that has a prefix."""
        prefix, number = divmod(id, 10**self.digits)
        try:
            day = datetime.strptime(str(prefix), self.prefix).date()
        except ValueError:
            raise TicketdError("INVALID_ID", f"{id} does not start with a date") from None
        is_yearly = self.dated == "year"
        return number, date.fromisoformat(f"{day.year}-{self.year_starts}") if is_yearly else day
