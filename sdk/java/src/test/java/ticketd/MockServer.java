package ticketd;

import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.protobuf.ProtoUtils;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import ticketd.v1.NextBlocksRequest;
import ticketd.v1.NextBlocksResponse;

/** Serves NextBlocks on loopback. What real servers do is in the conformance suite. */
final class MockServer implements AutoCloseable {
  final List<Integer> counts = new CopyOnWriteArrayList<>();
  final CountDownLatch cancelled = new CountDownLatch(1);
  final TicketdClient client;
  volatile String cluster = "ours";
  volatile String refusal;

  /** If it is set, it runs in place of an answer. */
  volatile Runnable hang;

  private final io.grpc.Server server;

  MockServer() throws IOException {
    var method =
        MethodDescriptor.newBuilder(
                ProtoUtils.marshaller(NextBlocksRequest.getDefaultInstance()),
                ProtoUtils.marshaller(NextBlocksResponse.getDefaultInstance()))
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("ticketd.v1.IdService/NextBlocks")
            .build();
    var service =
        ServerServiceDefinition.builder("ticketd.v1.IdService")
            .addMethod(method, (call, headers) -> listen(call))
            .build();
    server =
        NettyServerBuilder.forAddress(new InetSocketAddress("127.0.0.1", 0))
            .addService(service)
            .build()
            .start();
    client =
        TicketdClient.builder(address())
            .timeout(Duration.ofMinutes(1))
            .hedgeAfter(Duration.ofSeconds(30))
            .build();
  }

  String address() {
    return "127.0.0.1:" + server.getPort();
  }

  @Override
  public void close() {
    client.close();
    server.shutdownNow();
  }

  private ServerCall.Listener<NextBlocksRequest> listen(
      ServerCall<NextBlocksRequest, NextBlocksResponse> call) {
    call.request(1);
    return new ServerCall.Listener<>() {
      @Override
      public void onMessage(NextBlocksRequest request) {
        answer(call, request.getCount());
      }

      @Override
      public void onCancel() {
        cancelled.countDown();
      }
    };
  }

  private synchronized void answer(ServerCall<?, NextBlocksResponse> call, int count) {
    var response = NextBlocksResponse.newBuilder();
    response
        .addBlocksBuilder()
        .setFirst(counts.size() * 10_000_000L + 1)
        .setStep(1)
        .setCount(count);
    counts.add(count);
    if (hang != null) {
      hang.run();
    } else if (refusal != null) {
      call.close(Status.UNAVAILABLE, metadata("ticketd-reason", refusal));
    } else {
      call.sendHeaders(cluster == null ? new Metadata() : metadata("ticketd-cluster", cluster));
      call.sendMessage(response.build());
      call.close(Status.OK, new Metadata());
    }
  }

  private static Metadata metadata(String name, String value) {
    var metadata = new Metadata();
    metadata.put(Exchange.key(name), value);
    return metadata;
  }
}
