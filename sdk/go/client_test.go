package ticketd

import (
	"context"
	"errors"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func TestBadConfigsAreRefused(t *testing.T) {
	local := []string{"127.0.0.1"}
	for _, config := range []Config{
		{Servers: []string{" "}},
		{Servers: []string{"127.0.0.1:0"}},
		{Servers: []string{"127.0.0.1:65536"}},
		{Servers: local, FallbackServers: []string{"a b"}},
		{Servers: local, Timeout: 5}, // Nanoseconds.
		{Servers: local, HedgeAfter: -time.Second},
	} {
		if _, err := New(config); Reason(err) != ReasonInvalidArgument {
			t.Errorf("%+v gave %v", config, err)
		}
	}
}

func TestRendezvousHashIsThatOfTheOtherClients(t *testing.T) {
	if got := score("orders", "10.0.0.1:50051"); got != 0xedfdc59bc9e1 {
		t.Errorf("got %x", got)
	}
}

func TestAnswerThatNamesNoClusterIsNotUsed(t *testing.T) {
	client := startMock(t, func(context.Context) (string, error) { return "", nil }).connect(t)
	if _, err := client.Next(t.Context(), "orders"); Reason(err) != ReasonWrongCluster {
		t.Error(err)
	}
}

func TestRetriesCannotMultiplyAnOverload(t *testing.T) {
	server := startMock(t, func(ctx context.Context) (string, error) {
		_ = grpc.SetTrailer(ctx, metadata.Pairs("ticketd-reason", ReasonNoNode))
		return "ours", status.Error(codes.Unavailable, "no node")
	})
	client, started := server.connect(t), time.Now()
	for range 100 {
		if _, err := client.Next(t.Context(), "orders"); Reason(err) != ReasonNoNode {
			t.Fatal(err)
		}
	}
	if retries := len(server.requests()) - 100; retries == 0 || float64(retries) > 60+5*time.Since(started).Seconds() {
		t.Errorf("%d retries", retries)
	}
}

func TestContextEndsACallOnTheServerToo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan bool)
	client := startMock(t, func(call context.Context) (string, error) {
		cancel()
		<-call.Done()
		close(left)
		return "ours", nil
	}).connect(t)
	if _, err := client.Next(ctx, "orders"); Reason(err) != ReasonAborted || !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	<-left
	if _, err := client.Next(ctx, "orders"); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestCallersOwnMetadataStaysAtHome(t *testing.T) {
	client := startMock(t, func(ctx context.Context) (string, error) {
		if got := metadata.ValueFromIncomingContext(ctx, "authorization"); got != nil {
			t.Errorf("the server got %v", got)
		}
		return "ours", nil
	}).connect(t)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer for-another-service")
	if _, err := client.Next(ctx, "orders"); err != nil {
		t.Error(err)
	}
}

func TestCloseMayRaceWithCalls(t *testing.T) {
	server := startMock(t, serveWell)
	for round := range 20 {
		client := server.connect(t)
		var callers sync.WaitGroup
		for at := range 8 {
			callers.Go(func() {
				var err error
				for err == nil {
					if at%2 == 0 {
						_, err = client.Next(t.Context(), "orders")
					} else {
						_, err = client.PrefetchAtMost("orders", at).Next(t.Context())
					}
				}
				if Reason(err) != ReasonClosed {
					t.Error(err)
				}
			})
		}
		time.Sleep(time.Duration(round) * time.Millisecond)
		_ = client.Close()
		callers.Wait()
	}
}

func TestDialOptionsGiveADialerAndAnInterceptorThatSeesTheCallersValues(t *testing.T) {
	type traceKey struct{}
	server, seen := startMock(t, serveWell), make(chan any, 100)
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		seen <- "dialed"
		return new(net.Dialer).DialContext(ctx, "tcp", server.address)
	}
	trace := func(ctx context.Context, method string, in, out any, c *grpc.ClientConn, next grpc.UnaryInvoker, o ...grpc.CallOption) error {
		seen <- ctx.Value(traceKey{})
		return next(ctx, method, in, out, c, o...)
	}
	client, err := New(Config{
		Servers: []string{server.address}, Timeout: time.Minute, HedgeAfter: 30 * time.Second,
		DialOptions: []grpc.DialOption{grpc.WithContextDialer(dial), grpc.WithUnaryInterceptor(trace)},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if _, err := client.Next(context.WithValue(t.Context(), traceKey{}, "span"), "orders"); err != nil {
		t.Fatal(err)
	}
	if len(seen) != 2 || <-seen != "span" || <-seen != "dialed" {
		t.Error("an option was not used")
	}
}

func TestBatchGivesItsFirstErrorBesideItsResults(t *testing.T) {
	client := NewFake(map[string]FakeSequence{"invoices": {Strategy: "gapless", Max: 1}})
	results, err := client.AssignBatch(t.Context(), "invoices", []Document{{Key: "a"}, {Key: "\xff"}, {Key: "b"}})
	if Reason(err) != ReasonInvalidArgument || results[0].Entry.Number != 1 || results[0].Err != nil ||
		results[1].Err != err || Reason(results[2].Err) != ReasonSequenceExhausted {
		t.Error(results, err)
	}
}
