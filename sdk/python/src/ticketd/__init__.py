"""The client of ticketd, a unique-ID service."""

from ticketd._arguments import Document
from ticketd._client import Client, Prefetch
from ticketd._errors import TicketdError
from ticketd._results import Entry, IdText, ParsedId
from ticketd._settings import Tls

__all__ = ["Client", "Document", "Entry", "IdText", "ParsedId", "Prefetch", "TicketdError", "Tls"]
