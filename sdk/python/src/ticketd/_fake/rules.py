"""Refuses the templates that a server would, so that a test cannot pass with one."""

import re
from collections.abc import Iterator

from ticketd._errors import TicketdError
from ticketd._fake.template import ALPHABETS, PERIOD_WIDTHS, RF_SEPARATORS, WIDTHS, Template

_TOKEN = re.compile(rf"({'|'.join(ALPHABETS)})(:0*([1-9]|[12]\d|3[0-2]))?|scope|{'|'.join(WIDTHS)}")


def check_template(template: Template) -> None:
    if fault := next(_faults(template), None):
        raise TicketdError("INVALID_DEFINITION", f"template {template.source!r}: {fault}")


def _faults(template: Template) -> Iterator[str]:
    """Each rule takes those before it to hold."""
    source, names, sequence = template.source, template.names, template.sequence
    if (
        len(source) > 128
        or source != source.strip()
        or re.search("[{}]", "".join(template.literals))
    ):
        yield "it has over 128 characters, a space at an end, or a lone brace"
    for token in template.tokens:
        if token.startswith("secret"):
            yield "a fake has no secrets. Use `ticketd dev --in-memory`"
        if not _TOKEN.fullmatch(token):
            yield f"{{{token}}} is not a token, or cannot have that width"
    if sum(name in ALPHABETS for name in names) != 1:
        yield "it needs exactly one number, such as {n} or {n:6}"
    for name in ("scope", "check", "luhn", "gs1", "rf"):
        if names.count(name) > 1:
            yield f"it has a second {{{name}}}"
    if sequence.strategy != "gapless" and ("scope" in names or template.shows_date):
        yield "only a gapless sequence has a {scope} or a document's date"
    yield from _date_faults(template)

    at = names.index(template.number)
    if {"luhn", "gs1"} & set(names[:at] if template.number == "n" else names):
        yield "{luhn} and {gs1} must follow {n}"
    least, most = (len(template.digits_of(sequence.numbers[end])) for end in (0, -1))
    if "scope" in names and least < most:
        low, high = sorted((at, names.index("scope")))
        between = "" if "rf" in names else "".join(template.literals[low + 1 : high + 1])
        if set(between.upper()) <= set(f"{ALPHABETS[template.number]}OIL"):
            yield "nothing tells {scope} from the number. Give the number one width, with max="
    if "rf" in names:
        text = RF_SEPARATORS.sub("", "".join(template.literals))
        if not source.startswith("{rf}") or template.number == "base62":
            yield "{rf} comes first, and banks ignore the letter case that {base62} needs"
        if re.search("[^0-9A-Za-z]", text):
            yield "an RF reference has only A to Z and digits"
        if len(text) + most + sum(WIDTHS.get(name, 0) for name in names[1:]) > 21:
            yield "it could have over 21 letters and digits after {rf}. Give a lower max="


def _date_faults(template: Template) -> Iterator[str]:
    dated, year_starts = template.sequence.dated, template.sequence.year_starts
    own = {name[:2] for name in template.names if name in PERIOD_WIDTHS}
    of_document = {name[4:6] for name in template.names if name.startswith("doc_")}
    changing = {None: [], "year": ["yy"], "month": ["yy", "mm"], "day": ["yy", "mm", "dd"]}[dated]
    if own - set(changing):
        yield "it shows a part of a period that never changes. Give dated=, or write {doc_...}"
    if dated == "year" and "yy" not in own and year_starts != "01-01":
        changing += ["mm"] if year_starts.endswith("-01") else ["mm", "dd"]
    if missing := [part for part in changing if part not in own | of_document]:
        yield f"two periods would have the same texts. Show their {' and '.join(missing)}"
