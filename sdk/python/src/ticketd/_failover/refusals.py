"""What an error from one server says about the others."""

from grpc import StatusCode

from ticketd._errors import TicketdError

_CALLERS_CODES = {
    StatusCode.INVALID_ARGUMENT,
    StatusCode.NOT_FOUND,
    StatusCode.ALREADY_EXISTS,
    StatusCode.PERMISSION_DENIED,
    StatusCode.FAILED_PRECONDITION,
    StatusCode.OUT_OF_RANGE,
    StatusCode.UNAUTHENTICATED,
}


def is_firm(error: TicketdError) -> bool:
    """This server will keep to it, but another may reach the node, or still hold IDs."""
    return error.reason in ("NODE_REQUIRED", "SEQUENCE_EXHAUSTED")


def is_callers_own(error: TicketdError) -> bool:
    """Another server would answer the same. Asking it for more than a quota would multiply that."""
    if error.reason == "QUOTA_EXCEEDED":
        return True
    return error.code in _CALLERS_CODES and not is_firm(error) and error.reason != "NO_SERVER"


def is_unreachable(error: TicketdError) -> bool:
    """A server that lacks a method gives no reason either, but it was reached."""
    return error.reason == "NO_SERVER" and error.code != StatusCode.UNIMPLEMENTED


def is_lost(error: TicketdError) -> bool:
    """The connection is of no further use. A new one to a balancer may lead to another server."""
    return is_unreachable(error) or error.reason == "DRAINING"


def weight_of(error: TicketdError) -> int:
    """How much an error tells the caller. Of several, the highest gives the call its reason."""
    if is_firm(error):
        return 5
    if error.reason == "NO_SERVER":
        return 0 if is_unreachable(error) else 2
    return {"WRONG_CLUSTER": 1, "NO_NODE": 3}.get(error.reason, 4)
