package ticketd;

import com.google.protobuf.Message;
import io.grpc.CallOptions;
import io.grpc.Context;
import io.grpc.Grpc;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.protobuf.ProtoUtils;
import java.util.Objects;
import java.util.function.Consumer;

/** A channel to one address. */
final class Connection {
  final ManagedChannel channel;
  long heardAtMs = Clock.LONG_AGO;
  private final Failover failover;

  Connection(Failover failover, Name name, String ip) {
    this.failover = failover;
    var settings = failover.settings;
    channel =
        Grpc.newChannelBuilderForAddress(ip, name.port(), settings.credentials())
            .overrideAuthority(
                name.withHost(Objects.requireNonNullElse(settings.serverName(), name.host())))
            .proxyDetector(address -> null)
            .disableServiceConfigLookUp()
            // So a listener never runs on the thread that started its call, and holds the lock.
            .executor(failover.threads)
            .offloadExecutor(failover.threads)
            // A second's worth of a layout with one ID a millisecond fits.
            .maxInboundMessageSize(8 << 20)
            .build();
    failover.channels.removeIf(ManagedChannel::isTerminated);
    failover.channels.add(channel);
  }

  /** It calls {@code onEnd} later, with the failover's lock held. */
  Exchange start(
      String path,
      Message message,
      Message response,
      Metadata headers,
      CallOptions options,
      Consumer<Exchange> onEnd) {
    var method =
        MethodDescriptor.newBuilder(ProtoUtils.marshaller(message), ProtoUtils.marshaller(response))
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName(path)
            .build();
    // The end of a call that the application is serving would look like this server's failure.
    var before = Context.ROOT.attach();
    try {
      var call = channel.newCall(method, options);
      var exchange = new Exchange(this, call, failover.lock, onEnd);
      call.start(exchange, headers);
      call.request(1);
      call.sendMessage(message);
      call.halfClose();
      return exchange;
    } finally {
      Context.ROOT.detach(before);
    }
  }

  /** It closes once its calls have ended. */
  void retire() {
    channel.shutdown();
  }
}
