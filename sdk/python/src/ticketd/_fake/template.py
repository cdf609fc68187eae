"""Writes and reads texts as a server does. test/vectors/texts.json holds it to that."""

import re
from datetime import date
from string import ascii_lowercase, ascii_uppercase, digits

from ticketd._errors import TicketdError
from ticketd._fake.definition import Definition
from ticketd._settings import invalid

ALPHABETS = {
    "n": digits,
    "base32": "0123456789ABCDEFGHJKMNPQRSTVWXYZ",
    "base62": digits + ascii_lowercase + ascii_uppercase,
}
PERIOD_WIDTHS = {"yyyy": 4, "yy": 2, "yyyy_end": 4, "yy_end": 2, "mm": 2, "dd": 2}
DOC_WIDTHS = {"doc_yyyy": 4, "doc_yy": 2, "doc_mm": 2, "doc_dd": 2}
WIDTHS = PERIOD_WIDTHS | DOC_WIDTHS | {"check": 1, "luhn": 1, "gs1": 1, "rf": 4}
RF_SEPARATORS = re.compile("[ ./-]")
RF_TEXT = re.compile("RF[0-9A-Za-z]{3,23}")
_LOOK_ALIKES = str.maketrans("OIL", "011")


class Template:
    def __init__(self, sequence: Definition) -> None:
        self.sequence, self.source = sequence, sequence.template or "{n}"
        pieces = re.split(r"\{([^{}]*)\}", self.source)
        self.literals = pieces[::2]
        """What stands before each token, and after the last."""
        self.tokens = pieces[1::2]
        self.names = [token.partition(":")[0] for token in self.tokens]
        self.number = next((name for name in self.names if name in ALPHABETS), "n")
        width = re.search(r":(\d+)\}", self.source)
        self._width = int(width[1]) if width else 1
        self.shows_date = not DOC_WIDTHS.keys().isdisjoint(self.names)

    def digits_of(self, number: int) -> str:
        alphabet, text = ALPHABETS[self.number], ""
        while number:
            number, digit = divmod(number, len(alphabet))
            text = alphabet[digit] + text
        return text.zfill(self._width)

    def format(self, number: int, scope: str, day: date) -> str:
        if number not in self.sequence.numbers:
            raise TicketdError("INVALID_ID", f"{number} is outside the sequence's range")
        shown = self.digits_of(number)
        values = self._fields_of(day) | {self.number: shown, "scope": scope, "rf": ""}
        values["check"] = _luhn(shown, ALPHABETS[self.number])
        text = self.literals[0]
        for name, literal in zip(self.names, self.literals[1:], strict=True):
            if name in ("luhn", "gs1"):
                before = re.sub("[^0-9]", "", text)
                values[name] = _gs1(before) if name == "gs1" else _luhn(before, digits)
            text += values[name] + literal
        if "rf" not in self.names:
            return text
        reference = RF_SEPARATORS.sub("", text)
        is_grouped = "scope" in self.names and RF_SEPARATORS.search(scope)
        if is_grouped or not RF_TEXT.fullmatch(f"RF00{reference}"):
            raise invalid(f"the scope {scope!r} does not fit in an RF reference")
        return f"RF{98 - int(''.join(str(int(c, 36)) for c in f'{reference}RF00')) % 97:02}{text}"

    def parse(self, text: str, scope: str | None) -> tuple[int, str, list[date]]:
        """The number, the scope, and the days on which it would have this text."""
        parts = self._read(text.strip())
        if parts and scope in (None, own := parts.get("scope", scope or "")):
            alphabet, number = ALPHABETS[self.number], 0
            for digit in self._tidy(parts[self.number]):
                number = number * len(alphabet) + alphabet.find(digit)
            days = self._days_with(parts)
            if days and self._tidy(self.format(number, own, days[0])) == self._tidy(text.strip()):
                return number, own, days
        raise TicketdError("INVALID_ID", f"{text!r:.80} does not fit the template {self.source}")

    def _read(self, text: str) -> dict[str, str] | None:
        numbers = self.sequence.numbers
        least, most = (len(self.digits_of(number)) for number in (numbers[0], numbers[-1]))
        patterns = {name: f"[0-9A-Za-z]{{{width}}}" for name, width in WIDTHS.items()}
        patterns |= {self.number: f"[0-9A-Za-z]{{{least},{most}}}", "scope": ".*"}
        if self.number == "n":
            patterns["n"] = f"[0-9OIL]{{{least},{most}}}"
        pattern = re.escape(self._compact(self.literals[0]))
        for name, literal in zip(self.names, self.literals[1:], strict=True):
            pattern += f"({patterns[name]}){re.escape(self._compact(literal))}"
        match = re.fullmatch(pattern, self._compact(text), re.IGNORECASE)
        return dict(zip(self.names, match.groups(), strict=True)) if match else None

    def _days_with(self, parts: dict[str, str]) -> list[date]:
        shown = {
            name: self._tidy(parts[name]) for name in PERIOD_WIDTHS | DOC_WIDTHS if name in parts
        }
        yy = next((value[-2:] for name, value in shown.items() if "yy" in name), "")
        # A period may begin in the year before the one shown. With none, two leap years will do.
        year, years = (1999 + int(yy), 3) if yy.isdecimal() else (2000, 5)
        start = date(year, 1, 1).toordinal()
        days = map(date.fromordinal, range(start, start + (366 * years if shown else 1)))
        days_taken = filter(self.sequence.takes, days)
        return [day for day in days_taken if shown.items() <= self._fields_of(day).items()]

    def _fields_of(self, day: date) -> dict[str, str]:
        first = self.sequence.first_day(day)
        yyyy, mm, dd = first.isoformat().split("-")
        end = str(first.year + (self.sequence.year_starts != "01-01"))
        doc_yyyy, doc_mm, doc_dd = day.isoformat().split("-")
        values = (yyyy, yyyy[2:], end, end[2:], mm, dd, doc_yyyy, doc_yyyy[2:], doc_mm, doc_dd)
        return dict(zip(PERIOD_WIDTHS | DOC_WIDTHS, values, strict=True))

    def _compact(self, text: str) -> str:
        """Banks drop the separators of an RF reference."""
        return RF_SEPARATORS.sub("", text) if "rf" in self.names else text

    def _tidy(self, text: str) -> str:
        """The same for all the ways in which people may type a text."""
        is_exact = self.number == "base62"
        return text if is_exact else self._compact(text).upper().translate(_LOOK_ALIKES)


def _luhn(text: str, alphabet: str) -> str:
    radix = len(alphabet)
    weighted = (alphabet.index(digit) * (2 - at % 2) for at, digit in enumerate(text[::-1]))
    return alphabet[-sum(sum(divmod(value, radix)) for value in weighted) % radix]


def _gs1(text: str) -> str:
    return str(-sum(int(digit) * (1 if at % 2 else 3) for at, digit in enumerate(text[::-1])) % 10)
