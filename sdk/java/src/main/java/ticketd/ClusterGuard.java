package ticketd;

import java.lang.System.Logger.Level;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Keeps a client to one cluster, since two clusters give out the same IDs. A stranger is a server
 * that answers for another one.
 */
final class ClusterGuard {
  /** Null until it is known. */
  volatile String clusterId;

  private final Failover failover;

  ClusterGuard(Failover failover, String clusterId) {
    this.failover = failover;
    this.clusterId = clusterId;
  }

  /** Has each server say its cluster, before any is asked for IDs. */
  void callRoll(List<Server> servers, long deadlineMs) throws InterruptedException {
    servers.forEach(Server::probe);
    failover.gather(
        () -> servers.stream().anyMatch(server -> server.probing),
        () -> servers.stream().anyMatch(ClusterGuard::hasAnswered),
        deadlineMs);
    if (clusterId != null) {
      return;
    }
    servers.stream().filter(server -> server.probing).forEach(server -> server.fail("silent"));
    var labels = Collectors.mapping((Server server) -> server.label, Collectors.joining(", "));
    var sides =
        servers.stream()
            .filter(ClusterGuard::hasAnswered)
            .collect(Collectors.groupingBy(server -> server.clusterId, labels));
    if (sides.size() > 1) {
      var told = sides.keySet().stream().map(id -> "cluster " + id + " has " + sides.get(id));
      throw TicketdException.wrongCluster(
          "the servers are of different clusters, which give out the same IDs: "
              + told.collect(Collectors.joining("; "))
              + ". List the servers of one cluster, or set clusterId");
    }
    clusterId = sides.keySet().stream().findAny().orElse(null);
  }

  /** The first answer that is used settles the cluster for good. Returns an objection, or null. */
  TicketdException accept(Exchange exchange) {
    if (exchange.clusterId == null) {
      return TicketdException.wrongCluster(
          "its answer names no cluster. A balancer must pass headers on");
    }
    if (clusterId == null) {
      clusterId = exchange.clusterId;
    }
    return null;
  }

  /** Null unless the server is a stranger. */
  TicketdException objectionTo(Server server) {
    if (clusterId == null || clusterId.equals(server.clusterId)) {
      return null;
    }
    var message =
        "it is of cluster %s, and this client keeps to cluster %s. Correct the list of servers"
            .formatted(server.clusterId, clusterId);
    if (!server.reportedAsStranger) {
      server.reportedAsStranger = true;
      var warning = "the server " + server.label + " is left out: " + message;
      // Not under the lock: a logger may want an ID.
      failover.threads.execute(() -> Threads.LOG.log(Level.WARNING, warning));
    }
    return TicketdException.wrongCluster(message);
  }

  private static boolean hasAnswered(Server server) {
    return server.clusterId != null && !server.probing;
  }
}
