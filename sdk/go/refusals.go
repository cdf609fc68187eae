package ticketd

import "google.golang.org/grpc/codes"

// What an error from one server says about the others.

// firm means that this server will keep to it, but another may reach the node, or still hold IDs.
func (e *Error) firm() bool {
	return e.Reason == "NODE_REQUIRED" || e.Reason == "SEQUENCE_EXHAUSTED"
}

// callersOwn means that another server would answer the same, or would multiply a quota.
func (e *Error) callersOwn() bool {
	switch e.Code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.OutOfRange, codes.Unauthenticated:
		return !e.firm() && e.Reason != "NO_SERVER"
	default:
		return e.Reason == "QUOTA_EXCEEDED"
	}
}

// unreachable is false of a server that lacks a method, though that gives no reason either.
func (e *Error) unreachable() bool {
	return e != nil && e.Reason == "NO_SERVER" && e.Code != codes.Unimplemented
}

// lost means that the connection is of no further use. A new one to a balancer may lead to another
// server.
func (e *Error) lost() bool { return e.unreachable() || e.Reason == "DRAINING" }

// weight is how much it tells the caller. Of several, the highest gives the call its reason.
func (e *Error) weight() int {
	switch {
	case e.firm():
		return 5
	case e.unreachable():
		return 0
	case e.Reason == "WRONG_CLUSTER":
		return 1
	case e.Reason == "NO_SERVER":
		return 2
	case e.Reason == "NO_NODE":
		return 3
	default:
		return 4
	}
}
