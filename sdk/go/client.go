// Package ticketd is the client of ticketd, a unique-ID service.
//
// Make one [Client] for a process with [New], and keep it. Tests can use [NewFake].
package ticketd

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	pb "ticketd/sdk/go/ticketdv1"
)

// maxCount is the most IDs in one request.
const maxCount = 1_000_000

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// request is a call as a transport sees it.
type request struct {
	method   string // Such as "IdService/NextBlocks".
	message  proto.Message
	response proto.Message // Only its type counts.
	sequence string
	count    int // How many IDs an answer spends.
}

// transport stands between a client's calls and either the servers or the fake.
type transport interface {
	call(context.Context, request) (proto.Message, *Error)
	clusterID() string
	close()
}

// Client gets IDs from the servers of one cluster. Goroutines may share it. Every error of its
// methods is an [*Error].
type Client struct {
	transport transport
	timeout   time.Duration
	logger    *slog.Logger
	stops     *stopCounter
	closed    chan struct{}
	running   sync.WaitGroup

	mu         sync.Mutex
	prefetches map[prefetchKey]*Prefetch
}

// New checks the config. The client connects at its first call.
func New(config Config) (*Client, error) {
	names, err := config.check()
	if err != nil {
		return nil, err
	}
	return newClient(newFailover(config, names), config.Timeout, config.Logger), nil
}

func newClient(transport transport, timeout time.Duration, logger *slog.Logger) *Client {
	return &Client{
		transport:  transport,
		timeout:    timeout,
		logger:     logger,
		stops:      newStopCounter(),
		closed:     make(chan struct{}),
		prefetches: map[prefetchKey]*Prefetch{},
	}
}

// Next returns one ID, fresh from a server.
func (c *Client) Next(ctx context.Context, sequence string) (int64, error) {
	ids, err := c.NextBatch(ctx, sequence, 1)
	if err != nil {
		return 0, err
	}
	return ids[0], nil
}

// NextBatch returns up to 1,000,000 IDs, increasing.
func (c *Client) NextBatch(ctx context.Context, sequence string, count int) ([]int64, error) {
	if count < 1 || count > maxCount {
		return nil, newError(ReasonInvalidCount, codes.InvalidArgument, "count must be from 1 to %d; got %d", maxCount, count)
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	ids := make([]int64, 0, count)
	for most := count; len(ids) < count; {
		asked := min(most, count-len(ids))
		response, err := c.draw(ctx, sequence, asked, false)
		switch {
		case err == nil:
		case err.MaxCount > 0 && err.MaxCount < asked:
			most = err.MaxCount
		case most < count && err.RetryAfter > 0 && time.Now().Add(err.RetryAfter).Before(deadline):
			// Otherwise a batch above a second's worth of a quota could never end.
			c.sleep(ctx, err.RetryAfter)
		default:
			return nil, err
		}
		for _, block := range response.GetBlocks() {
			for i := range int64(block.Count) {
				ids = append(ids, block.First+i*block.Step)
			}
		}
	}
	slices.Sort(ids) // Blocks of different servers may interleave.
	return ids, nil
}

// ClusterID returns the cluster in use, or "" until that is known. It never changes afterwards.
func (c *Client) ClusterID() string { return c.transport.clusterID() }

// Close fails the calls that wait, drops the caches, and ends every goroutine and connection. It
// always returns nil.
func (c *Client) Close() error {
	c.mu.Lock()
	if !c.isClosed() {
		close(c.closed)
	}
	for _, prefetch := range c.prefetches {
		prefetch.close()
	}
	c.mu.Unlock()
	c.transport.close()
	c.running.Wait()
	return nil
}

func (c *Client) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}

func (c *Client) sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	case <-c.closed:
	}
}

func (c *Client) draw(ctx context.Context, sequence string, count int, forCache bool) (*pb.NextBlocksResponse, *Error) {
	message := &pb.NextBlocksRequest{Sequence: sequence, Count: int32(count), ForCache: &forCache}
	return call[*pb.NextBlocksResponse](ctx, c, request{method: "IdService/NextBlocks", message: message, sequence: sequence, count: count})
}

func call[R proto.Message](ctx context.Context, c *Client, r request) (response R, _ *Error) {
	if c.isClosed() {
		return response, closedError()
	}
	if err := checkName(r.sequence); err != nil {
		return response, err
	}
	if ctx.Err() != nil {
		return response, contextError(ctx, "the context had ended")
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	r.response = response
	answer, err := c.transport.call(ctx, r)
	if err != nil {
		return response, err
	}
	return answer.(R), nil
}

func checkName(sequence string) *Error {
	if namePattern.MatchString(sequence) {
		return nil
	}
	return newError(ReasonInvalidName, codes.InvalidArgument,
		`sequence must be 1 to 64 characters of a-z, 0-9, ".", "_" and "-", starting with a letter or digit; got %.80q`, sequence)
}
