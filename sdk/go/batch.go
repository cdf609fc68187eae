package ticketd

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "ticketd/sdk/go/ticketdv1"
)

const (
	maxItems = 1000
	// maxBatchBytes leaves room for the items' tags in the 64 KiB that a server of 0.3.0 takes.
	maxBatchBytes = 60 << 10
	// batchPause lets nodes recover, or a quota fill for many documents: a server names the wait
	// for only one.
	batchPause = 250 * time.Millisecond
)

// Result is a document's entry, or the reason that it has none.
type Result struct {
	Entry Entry
	Err   error
}

// item is a document of a batch that has no result yet.
type item struct {
	message *pb.AssignRequest
	result  *Result
}

// AssignBatch numbers any number of documents, in their order. Unless the sequence's name is not
// valid, it returns one result for each, and as its error the first of theirs.
//
// It sends one request after another, each within the client's timeout, and waits for a quota until
// the context ends. A request that no server can serve ends the batch, and gives its error to all
// the documents that are left. It is safe to run a batch again.
func (c *Client) AssignBatch(ctx context.Context, sequence string, documents []Document) ([]Result, error) {
	if err := checkName(sequence); err != nil {
		return nil, err
	}
	results, items := make([]Result, len(documents)), make([]item, 0, len(documents))
	for at, document := range documents {
		if message, err := document.request(sequence); err != nil {
			results[at].Err = err
		} else {
			items = append(items, item{message, &results[at]})
		}
	}
	var failure *Error
	for len(items) > 0 {
		count := countThatFits(items)
		open := items[:count]
		for len(open) > 0 && failure == nil {
			open, failure = c.assignSome(ctx, sequence, open)
		}
		for _, one := range open {
			one.result.Err = failure
		}
		items = items[count:]
	}
	for _, result := range results {
		if result.Err != nil {
			return results, result.Err
		}
	}
	return results, nil
}

func countThatFits(items []item) int {
	bytes := 0
	for count, one := range items {
		if bytes += proto.Size(one.message); count == maxItems || bytes > maxBatchBytes {
			return count
		}
	}
	return len(items)
}

// assignSome makes one request, and returns the items that are still open.
func (c *Client) assignSome(ctx context.Context, sequence string, items []item) ([]item, *Error) {
	message := &pb.AssignBatchRequest{}
	for _, one := range items {
		message.Requests = append(message.Requests, one.message)
	}
	response, err := c.persist(ctx, request{method: "NumberService/AssignBatch", message: message, sequence: sequence})
	if err != nil {
		return items, err
	}
	if len(response.Results) != len(items) {
		return items, newError(ReasonInternal, codes.Internal, "the answer does not hold the documents asked for")
	}
	var open []item
	var pause time.Duration
	for at, result := range response.Results {
		switch err := itemError(result.GetError()); {
		case err == nil:
			items[at].result.Entry = entryOf(result.GetEntry())
		case err.Reason == ReasonQuotaExceeded:
			open, pause = append(open, items[at]), max(batchPause, err.RetryAfter)
		case err.mayServeElsewhere():
			open = append(open, items[at])
		default:
			items[at].result.Err = err
		}
	}
	c.sleep(ctx, pause)
	return open, nil
}

// persist asks until the timeout while servers refuse for now, so that a slow moment ends no long job.
func (c *Client) persist(ctx context.Context, r request) (*pb.AssignBatchResponse, *Error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	for {
		response, err := call[*pb.AssignBatchResponse](ctx, c, r)
		if err == nil || !err.mayServeElsewhere() || err.Reason == ReasonNoServer || time.Until(deadline) < 2*batchPause {
			return response, err
		}
		c.sleep(ctx, batchPause)
	}
}

// refusalOfAll makes a failure of a batch's answer that settles no document, so that another server
// is asked. Any other answer leaves fewer open, or is from a quota.
func refusalOfAll(response proto.Message) (refusal *Error) {
	batch, _ := response.(*pb.AssignBatchResponse)
	for _, result := range batch.GetResults() {
		switch err := itemError(result.GetError()); {
		case err != nil && err.mayServeElsewhere():
			refusal = err
		case err == nil || err.Reason != ReasonQuotaExceeded:
			return nil
		}
	}
	return refusal
}

func itemError(e *pb.ItemError) *Error {
	if e == nil {
		return nil
	}
	return &Error{Reason: e.Reason, Message: e.Message, Code: codes.Code(e.Code), RetryAfter: time.Duration(e.GetRetryAfterMs()) * time.Millisecond}
}
