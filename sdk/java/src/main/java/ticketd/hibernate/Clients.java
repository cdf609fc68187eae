package ticketd.hibernate;

import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.hibernate.HibernateException;
import org.hibernate.SessionFactory;
import org.hibernate.SessionFactoryObserver;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import ticketd.TicketdClient;

/** Each session factory's client. */
final class Clients {
  private static final String CLIENT = "ticketd.client";
  private static final String SERVERS = "ticketd.servers";
  private static final String TOKEN = "ticketd.token";
  private static final String CLUSTER_ID = "ticketd.cluster-id";
  private static final Set<String> KNOWN = Set.of(CLIENT, SERVERS, TOKEN, CLUSTER_ID);
  private static final Map<SessionFactory, TicketdClient> MADE = new ConcurrentHashMap<>();

  private Clients() {}

  static TicketdClient of(SessionFactoryImplementor factory) {
    var settings =
        factory.getServiceRegistry().requireService(ConfigurationService.class).getSettings();
    for (var name : settings.keySet()) {
      // A misspelt cluster id would be no guard.
      if (name.startsWith("ticketd.") && !KNOWN.contains(name)) {
        throw new HibernateException("The property " + name + " is not one of " + KNOWN);
      }
    }
    if (settings.get(CLIENT) instanceof TicketdClient client) {
      return client;
    }
    if (!(settings.get(SERVERS) instanceof String servers)) {
      throw new HibernateException(
          "@TicketdId needs the property ticketd.servers, such as ids-a:50051,ids-b:50051, or a"
              + " TicketdClient as ticketd.client");
    }
    var builder =
        TicketdClient.builder(servers.split(","))
            .token((String) settings.get(TOKEN))
            .clusterId((String) settings.get(CLUSTER_ID));
    return MADE.computeIfAbsent(
        factory,
        absent -> {
          factory.addObserver(new Closer());
          return builder.build();
        });
  }

  @SuppressWarnings("serial")
  private static final class Closer implements SessionFactoryObserver {
    @Override
    public void sessionFactoryClosed(SessionFactory factory) {
      var client = MADE.remove(factory);
      if (client != null) {
        client.close();
      }
    }
  }
}
