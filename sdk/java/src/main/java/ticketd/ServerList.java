package ticketd;

import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The servers behind a list of names. */
final class ServerList {
  private static final class Listed {
    final Name name;
    final boolean isAddress;

    /** They are kept when a later lookup fails: they may well outlive the DNS. */
    List<Server> servers = List.of();

    String failure = "its name is being looked up";
    boolean lookingUp;
    long lookedUpAtMs = Clock.LONG_AGO;

    Listed(Name name) {
      this.name = name;
      isAddress = InetAddresses.isInetAddress(name.host());
    }
  }

  private final Failover failover;
  private final List<Listed> names;

  ServerList(Failover failover, List<Name> listedNames) {
    this.failover = failover;
    names = listedNames.stream().map(Listed::new).toList();
    for (var listed : names) {
      if (listed.isAddress) {
        setAddresses(listed, List.of(listed.name.host()));
      }
    }
  }

  List<Server> near() {
    return servers(false);
  }

  List<Server> far() {
    return servers(true);
  }

  /** Fallback servers count only while all the others are down. */
  List<Server> inUse() {
    var servers = near();
    if (servers.stream().allMatch(server -> server.down)) {
      servers.addAll(far());
    }
    return servers;
  }

  /** The names that have no address, and why. */
  Map<String, String> unresolved() {
    var failures = new LinkedHashMap<String, String>();
    names.stream()
        .filter(one -> one.servers.isEmpty())
        .forEach(one -> failures.put(one.name.toString(), one.failure));
    return failures;
  }

  /** Whether a name that has no address yet is being looked up. */
  boolean awaitsLookup(boolean fallback) {
    return names.stream()
        .anyMatch(one -> one.name.fallback() == fallback && one.lookingUp && one.servers.isEmpty());
  }

  /** Probes and lookups ride on the client's calls, so an idle client makes none. */
  void startDueChecks() {
    long nowMs = Clock.nowMs();
    long intervalMs = 5000;
    for (var server : inUse()) {
      server.probeIfDue(nowMs);
      if (server.failure != null) {
        intervalMs = 1000; // Its name may be about to point elsewhere.
      }
    }
    for (var listed : names) {
      boolean due = nowMs - listed.lookedUpAtMs >= (listed.servers.isEmpty() ? 100 : intervalMs);
      if (due && !listed.isAddress && !listed.lookingUp) {
        listed.lookingUp = true;
        failover.threads.execute(() -> lookUp(listed));
      }
    }
  }

  private List<Server> servers(boolean fallback) {
    var servers = new ArrayList<Server>();
    for (var listed : names) {
      if (listed.name.fallback() == fallback) {
        servers.addAll(listed.servers);
      }
    }
    return servers;
  }

  private void lookUp(Listed listed) {
    List<String> ips = null;
    String failure = null;
    try {
      var found = Arrays.stream(InetAddress.getAllByName(listed.name.host()));
      // The JDK's own form of an IPv6 address is not the one that the other clients hash.
      ips =
          found
              .map(InetAddresses::toAddrString)
              .distinct()
              .sorted()
              .limit(Name.MAX_SERVERS)
              .toList();
    } catch (UnknownHostException error) {
      failure = "its name cannot be looked up (" + error.getMessage() + ")";
    }
    failover.lock.lock();
    try {
      listed.lookingUp = false;
      listed.lookedUpAtMs = Clock.nowMs();
      if (ips == null) {
        listed.failure = failure;
      } else {
        setAddresses(listed, ips);
      }
      failover.news.signalAll();
    } finally {
      failover.lock.unlock();
    }
  }

  private void setAddresses(Listed listed, List<String> ips) {
    var before = new HashMap<String, Server>();
    listed.servers.forEach(server -> before.put(server.ip, server));
    listed.servers = new ArrayList<>();
    for (var ip : ips) {
      var kept = before.remove(ip);
      listed.servers.add(kept == null ? new Server(failover, listed.name, ip) : kept);
    }
    before.values().forEach(Server::remove);
  }
}
