package ticketd

import "google.golang.org/grpc/codes"

// What an error from one server says about the others.

// firm means that this server will keep to it, but another may reach the node, or still hold IDs.
func (e *Error) firm() bool {
	return e.Reason == ReasonNodeRequired || e.Reason == ReasonSequenceExhausted
}

// callersOwn means that another server would answer the same, or would multiply a quota.
func (e *Error) callersOwn() bool {
	switch e.Code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.FailedPrecondition, codes.OutOfRange, codes.Unauthenticated:
		return !e.firm() && e.Reason != ReasonNoServer
	default:
		return e.Reason == ReasonQuotaExceeded
	}
}

// mayServeElsewhere is true of those errors of a batch's item that may be its server's own.
func (e *Error) mayServeElsewhere() bool {
	return e.Code == codes.Unavailable || e.Code == codes.Internal || e.Reason == ReasonTooManyWaiting
}

// unreachable is false of a server that lacks a method, though that gives no reason either.
func (e *Error) unreachable() bool {
	return e != nil && e.Reason == ReasonNoServer && e.Code != codes.Unimplemented
}

// lost means that the connection is of no further use. A new one to a balancer may lead to another
// server.
func (e *Error) lost() bool { return e.unreachable() || e.Reason == ReasonDraining }

// weight is how much it tells the caller. Of several, the highest gives the call its reason.
func (e *Error) weight() int {
	switch {
	case e.firm():
		return 5
	case e.unreachable():
		return 0
	case e.Reason == ReasonWrongCluster:
		return 1
	case e.Reason == ReasonNoServer:
		return 2
	case e.Reason == ReasonNoNode:
		return 3
	default:
		return 4
	}
}
