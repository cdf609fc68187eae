package ticketd

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	pb "ticketd/sdk/go/ticketdv1"
)

// mockServer serves NextBlocks on loopback. What real servers do is in the conformance suite.
type mockServer struct {
	address string
	mu      sync.Mutex
	counts  []int
}

// startMock calls before ahead of each answer. That gives the cluster to name, or an error.
func startMock(t *testing.T, before func(context.Context) (string, error)) *mockServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	mock := &mockServer{address: listener.Addr().String()}
	handle := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		var request pb.NextBlocksRequest
		if err := decode(&request); err != nil {
			return nil, err
		}
		mock.mu.Lock()
		first := int64(len(mock.counts))*10_000_000 + 1
		mock.counts = append(mock.counts, int(request.Count))
		mock.mu.Unlock()
		cluster, err := before(ctx)
		_ = grpc.SetHeader(ctx, metadata.Pairs(clusterHeader, cluster))
		return &pb.NextBlocksResponse{Blocks: []*pb.IdBlock{{First: first, Step: 1, Count: request.Count}}}, err
	}
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "ticketd.v1.IdService",
		Methods:     []grpc.MethodDesc{{MethodName: "NextBlocks", Handler: handle}},
	}, nil)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return mock
}

func serveWell(context.Context) (string, error) { return "ours", nil }

func (m *mockServer) requests() []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.counts[:len(m.counts):len(m.counts)]
}

func (m *mockServer) connect(t *testing.T) *Client {
	client, err := New(Config{Servers: []string{m.address}, Timeout: time.Minute, HedgeAfter: 30 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func mustNext(t *testing.T, ids *Prefetch) int64 {
	t.Helper()
	id, err := ids.Next(t.Context())
	if err != nil {
		t.Error(err)
	}
	return id
}
