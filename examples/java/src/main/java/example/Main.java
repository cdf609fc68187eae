package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Scanner;
import ticketd.TicketdClient;
import ticketd.TicketdException;

/**
 * Prints an ID for each sequence name on stdin.
 *
 * <pre>
 * mvn -f ../../sdk/java install && mvn package
 * echo default | java -jar target/example.jar 127.0.0.1:50051
 * </pre>
 */
public final class Main {
  /** Takes the servers. */
  public static void main(String[] servers) {
    if (servers.length == 0) {
      System.err.println("usage: echo SEQUENCE | java -jar example.jar SERVER...");
      System.exit(1);
    }
    try (var client = TicketdClient.builder(servers).build()) {
      for (var lines = new Scanner(System.in, UTF_8); lines.hasNextLine(); ) {
        try {
          System.out.println(client.next(lines.nextLine().strip()));
        } catch (TicketdException error) {
          System.out.println("failed: " + error.reason() + " " + error.getMessage());
        }
      }
    }
  }
}
