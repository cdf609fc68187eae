"""What a call is given, checked and put as the API has it."""

import datetime
import re
from dataclasses import dataclass
from numbers import Integral
from uuid import UUID

from ticketd._errors import TicketdError
from ticketd._settings import invalid

MAX_ID = 2**63 - 1
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_NOT_TEXT = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffd]")

Key = str | int | UUID
"""A key or a scope. An int or a UUID stands for its usual text, so 7 and "7" are one key."""


@dataclass(frozen=True)
class Document:
    """What `assign` takes, for a batch. The key is the document's own, such as its primary key."""

    key: Key
    scope: Key = ""
    date: datetime.date | None = None


def check_name(sequence: str) -> None:
    if not (isinstance(sequence, str) and _NAME.fullmatch(sequence)):
        raise TicketdError(
            "INVALID_NAME",
            'sequence must be 1 to 64 characters of a-z, 0-9, ".", "_" and "-", starting with a '
            f"letter or digit; got {sequence!r:.80}",
        )


def check_id(id: int) -> int:
    if not (isinstance(id, int) and 0 <= id <= MAX_ID):
        raise TicketdError("INVALID_ID", f"an ID is an int from 0 to {MAX_ID}; got {id!r:.80}")
    return id


def key_of(key: Key) -> str:
    return _checked("key", key, 1, 255)


def scope_of(scope: Key) -> str:
    return _checked("scope", scope, 0, 128)


def _checked(name: str, value: object, min_bytes: int, max_bytes: int) -> str:
    """A server would refuse it too, but in a batch it must not make the whole request too large."""
    if isinstance(value, str):
        text = value
    elif isinstance(value, UUID):
        text = str(value)
    elif isinstance(value, Integral) and not isinstance(value, bool):
        text = str(int(value))
    else:
        raise invalid(f"{name} must be a str, an int or a UUID; got {type(value).__name__}")
    if _NOT_TEXT.search(text) or not min_bytes <= len(text.encode()) <= max_bytes:
        raise invalid(
            f"{name} must be text of {min_bytes} to {max_bytes} bytes in UTF-8, with no control "
            f"characters and no U+FFFD; got {text!r:.80}"
        )
    return text


def text_of(day: datetime.date | None) -> str | None:
    if day is None:
        return None
    if isinstance(day, datetime.datetime) or not isinstance(day, datetime.date):
        # The day of a moment depends on the zone.
        raise invalid(f"a date must be a datetime.date; got {type(day).__name__}")
    return day.isoformat()


def date_of(text: str) -> datetime.date | None:
    return datetime.date.fromisoformat(text) if text else None
