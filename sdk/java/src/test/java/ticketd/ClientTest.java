package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.grpc.Context;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.function.Executable;

class ClientTest {
  @AutoClose private final MockServer server;
  private final TicketdClient client;

  ClientTest() throws IOException {
    server = new MockServer();
    client = server.client;
  }

  private static void assertReason(String reason, Executable call) {
    assertEquals(reason, assertThrows(TicketdException.class, call).reason());
  }

  @Test
  void badOptionsAreRefused() {
    var builder = TicketdClient.builder("127.0.0.1");
    assertReason("INVALID_ARGUMENT", () -> TicketdClient.builder("127.0.0.1:65536"));
    assertReason("INVALID_ARGUMENT", () -> builder.clusterId(""));
    assertReason("INVALID_ARGUMENT", () -> builder.timeout(Duration.ZERO));
    assertReason("INVALID_ARGUMENT", () -> builder.timeout(Duration.ofSeconds(Long.MAX_VALUE)));
    assertReason("INVALID_ARGUMENT", () -> client.prefetch("orders", 0));
  }

  @Test
  void keyThatProtobufWouldChangeIsRefused() {
    assertReason("INVALID_ARGUMENT", () -> client.assign("invoices", "a" + (char) 0xd800));
  }

  @Test
  void rendezvousHashIsThatOfTheOtherClients() {
    assertEquals(0xedfdc59bc9e1L, Route.score("orders", "10.0.0.1:50051"));
  }

  @Test
  void answerThatNamesNoClusterIsNotUsed() {
    server.cluster = null;
    assertReason("WRONG_CLUSTER", () -> client.next("orders"));
  }

  @Test
  void retriesCannotMultiplyAnOverload() {
    server.refusal = "NO_NODE";
    long startedMs = Clock.nowMs();
    for (int call = 0; call < 100; call++) {
      assertReason("NO_NODE", () -> client.next("orders"));
    }
    int retries = server.counts.size() - 100;
    assertTrue(retries > 0 && retries <= 60 + (Clock.nowMs() - startedMs) / 200, "" + retries);
  }

  @Test
  void interruptEndsTheCallOnTheServerToo() throws InterruptedException {
    server.hang = Thread.currentThread()::interrupt;
    assertReason("ABORTED", () -> client.next("orders"));
    assertTrue(Thread.interrupted());
    assertTrue(server.cancelled.await(30, TimeUnit.SECONDS));
  }

  @Test
  @Timeout(30) // The client's own is a minute.
  void oneCallHasItsOwnTimeout() {
    var brief = Duration.ofMillis(50);
    server.hang = () -> {};
    assertReason(Reason.TIMEOUT, () -> client.withTimeout(brief).next("orders"));
    assertReason(Reason.TIMEOUT, () -> client.prefetch("orders").next(brief));
    assertSame(client.prefetch("orders"), client.withTimeout(brief).prefetch("orders"));
    assertReason(Reason.INVALID_ARGUMENT, () -> client.withTimeout(Duration.ZERO));
  }

  @Test
  void entryHasItsConstructorOfFourFields() {
    assertEquals(7, new Entry(7, "INV-7", Optional.empty(), Instant.EPOCH).firstNumber());
  }

  @Test
  void endOfTheApplicationsOwnGrpcCallIsNoFailureOfTheServer() throws Exception {
    var context = Context.current().withCancellation();
    context.cancel(null);
    assertEquals(1, context.call(() -> client.next("orders")));
  }
}
