package ticketd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
)

// Error is every failure of a call. One that the call's context or the timeout caused also
// matches [context.Canceled] or [context.DeadlineExceeded].
type Error struct {
	// Reason is a stable word to branch on, such as [ReasonUnknownSequence].
	Reason  string
	Message string
	Code    codes.Code
	// MaxCount is the most IDs that one request may ask for, with COUNT_ABOVE_RATE.
	MaxCount int
	// RetryAfter is how long to wait before asking again, with QUOTA_EXCEEDED.
	RetryAfter time.Duration

	cause error
}

func (e *Error) Error() string { return "ticketd: " + e.Reason + ": " + e.Message }

// Unwrap returns the context's error, if that ended the call.
func (e *Error) Unwrap() error { return e.cause }

// Reason returns the reason of the [Error] in err's chain, or "" if there is none. Each has a
// constant, such as [ReasonKeyReused].
func Reason(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Reason
	}
	return ""
}

func newError(reason string, code codes.Code, format string, args ...any) *Error {
	return &Error{Reason: reason, Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *Error {
	return newError(ReasonInvalidArgument, codes.InvalidArgument, format, args...)
}

func wrongCluster(format string, args ...any) *Error {
	return newError(ReasonWrongCluster, codes.Unavailable, format, args...)
}

func closedError() *Error { return newError(ReasonClosed, codes.Canceled, "the client is closed") }

// contextError is for a context that has ended. details says what the call was waiting for.
func contextError(ctx context.Context, details string) *Error {
	e := newError(ReasonTimeout, codes.DeadlineExceeded, "no answer in time: %s", details)
	if errors.Is(ctx.Err(), context.Canceled) {
		e = newError(ReasonAborted, codes.Canceled, "the call was canceled")
	}
	e.cause = ctx.Err()
	return e
}
