import logging

from grpc import StatusCode

log = logging.getLogger("ticketd")


class TicketdError(Exception):
    """Every failure of a call. Branch on `reason`, a stable word such as "UNKNOWN_SEQUENCE"."""

    def __init__(
        self,
        reason: str,
        message: str,
        code: StatusCode = StatusCode.INVALID_ARGUMENT,
        max_count: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        # All of them, so that it can be pickled, as `multiprocessing` does.
        super().__init__(reason, message, code, max_count, retry_after)
        self.reason = reason
        self.message = message
        self.code = code
        self.max_count = max_count
        """With COUNT_ABOVE_RATE: the most IDs that one request may ask for."""
        self.retry_after = retry_after
        """With QUOTA_EXCEEDED: the seconds to wait before asking again."""

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


def closed_error() -> TicketdError:
    return TicketdError("CLOSED", "the client is closed", StatusCode.CANCELLED)


def timeout_error(details: str) -> TicketdError:
    return TicketdError("TIMEOUT", f"no answer in time: {details}", StatusCode.DEADLINE_EXCEEDED)
