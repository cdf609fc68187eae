package ticketd

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

const clusterHeader = "ticketd-cluster"

// connection is a channel to one address. Like all below, it is guarded by the failover's lock.
type connection struct {
	failover *failover
	channel  *grpc.ClientConn
	dialErr  error
	heardAt  time.Time
	calls    int
	retired  bool
}

// exchange is one request on one connection.
type exchange struct {
	connection *connection
	startedAt  time.Time
	cancel     context.CancelFunc
	// working means that headers came before the answer: the server is alive, and waits for nodes.
	working atomic.Bool

	ended     bool
	response  proto.Message
	err       *Error
	clusterID string
}

func (f *failover) dial(n name, address string) *connection {
	transport, authority := insecure.NewCredentials(), n.String()
	if config := f.config.TLS.Clone(); config != nil {
		// gRPC checks the certificate against the authority.
		authority = net.JoinHostPort(cmp.Or(config.ServerName, n.host), n.port)
		config.ServerName = ""
		transport = credentials.NewTLS(config)
	}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithAuthority(authority),
		grpc.WithNoProxy(),
		grpc.WithStatsHandler(headerWatch{}),
		// A second's worth of a layout with one ID a millisecond fits.
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(8 << 20)),
	}
	c := &connection{failover: f}
	c.channel, c.dialErr = grpc.NewClient("passthrough:///"+address, append(options, f.config.DialOptions...)...)
	return c
}

// start calls onEnd later, with the lock held.
func (c *connection) start(ctx context.Context, path string, message, response proto.Message, onEnd func(*exchange)) *exchange {
	f := c.failover
	ctx, cancel := context.WithCancel(ctx)
	e := &exchange{connection: c, startedAt: time.Now(), cancel: cancel, response: response}
	c.calls++
	f.running.Go(func() {
		defer cancel()
		headers, err := c.call(ctx, path, message, e)
		f.mu.Lock()
		defer f.mu.Unlock()
		e.ended, e.clusterID = true, first(headers, clusterHeader)
		if err != nil {
			e.err = errorOf(status.Convert(err), headers)
		}
		onEnd(e)
		c.calls--
		c.closeIfUnused()
	})
	return e
}

// call returns the headers and the trailers.
func (c *connection) call(ctx context.Context, path string, message proto.Message, e *exchange) (metadata.MD, error) {
	if c.dialErr != nil {
		return nil, c.dialErr
	}
	var headers, trailers metadata.MD
	ctx = context.WithValue(ctx, headerWatch{}, e)
	err := c.channel.Invoke(ctx, path, message, e.response, grpc.Header(&headers), grpc.Trailer(&trailers))
	return metadata.Join(headers, trailers), err
}

// headerWatch tells an exchange of headers as they come. A unary call shows them only at its end.
type headerWatch struct{}

func (w headerWatch) HandleRPC(ctx context.Context, event stats.RPCStats) {
	if in, ok := event.(*stats.InHeader); ok && first(in.Header, clusterHeader) != "" {
		if e, ok := ctx.Value(w).(*exchange); ok {
			e.working.Store(true)
		}
	}
}

func (headerWatch) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context   { return ctx }
func (headerWatch) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context { return ctx }
func (headerWatch) HandleConn(context.Context, stats.ConnStats)                       {}

// retire closes it once its calls have ended.
func (c *connection) retire() {
	if !c.retired {
		c.retired = true
		c.closeIfUnused()
	}
}

func (c *connection) closeIfUnused() {
	if c.retired && c.calls == 0 && c.channel != nil {
		c.failover.running.Go(func() { _ = c.channel.Close() })
	}
}

// errorOf takes a status without a reason to be from gRPC or a balancer, and not from ticketd.
func errorOf(s *status.Status, trailers metadata.MD) *Error {
	e := &Error{Reason: cmp.Or(first(trailers, "ticketd-reason"), ReasonNoServer), Message: s.Message(), Code: s.Code()}
	if e.Code == codes.Unimplemented {
		e.Message += ". This library needs servers of release 0.3.0 or later"
	}
	e.MaxCount, _ = strconv.Atoi(first(trailers, "ticketd-max-count"))
	retryMs, _ := strconv.Atoi(first(trailers, "ticketd-retry-after-ms"))
	e.RetryAfter = time.Duration(retryMs) * time.Millisecond
	return e
}

func first(headers metadata.MD, key string) string { return cmp.Or(headers.Get(key)...) }
