package example;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.StatusRuntimeException;
import java.io.InputStreamReader;
import java.util.Map;
import java.util.Scanner;
import ticketd.v1.IdServiceGrpc;
import ticketd.v1.NextRequest;

/**
 * Prints an ID for each sequence name on stdin.
 *
 * <pre>
 * mvn package
 * echo default | java -jar target/example.jar 127.0.0.1:50051       # a proxy, or one server
 * echo default | java -jar target/example.jar dns:///ticketd:50051  # every server, directly
 * </pre>
 */
public final class Main {
  /** Takes the channel's target. */
  public static void main(String[] args) {
    if (args.length != 1) {
      System.err.println("usage: echo SEQUENCE | java -jar example.jar TARGET");
      System.exit(1);
    }
    var builder = Grpc.newChannelBuilder(args[0], InsecureChannelCredentials.create());
    if (args[0].startsWith("dns:")) {
      var json =
          new InputStreamReader(Main.class.getResourceAsStream("/service-config.json"), UTF_8);
      builder.defaultServiceConfig(new Gson().fromJson(json, new TypeToken<Map<String, ?>>() {}));
      // grpc-java pings no sooner than after 10 s of silence.
      builder.keepAliveTime(10, SECONDS).keepAliveTimeout(1, SECONDS).keepAliveWithoutCalls(true);
    }
    var channel = builder.build();
    var ids = IdServiceGrpc.newBlockingStub(channel);

    for (var lines = new Scanner(System.in, UTF_8); lines.hasNextLine(); ) {
      var request = NextRequest.newBuilder().setSequence(lines.nextLine().strip()).build();
      try {
        System.out.println(ids.withDeadlineAfter(5, SECONDS).next(request).getId());
      } catch (StatusRuntimeException error) {
        System.out.println("failed: " + error.getMessage());
      }
    }
    channel.shutdown();
  }
}
