package ticketd.hibernate;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.hibernate.HibernateException;
import org.hibernate.SessionFactory;
import org.hibernate.SessionFactoryObserver;
import org.hibernate.engine.config.spi.ConfigurationService;
import org.hibernate.engine.spi.SessionFactoryImplementor;
import ticketd.ClientProperties;
import ticketd.TicketdClient;
import ticketd.TicketdException;

/** Each session factory's client. */
final class Clients {
  private static final Map<SessionFactory, TicketdClient> MADE = new ConcurrentHashMap<>();

  private Clients() {}

  static TicketdClient of(SessionFactoryImplementor factory) {
    var service = factory.getServiceRegistry().requireService(ConfigurationService.class);
    try {
      var properties = new ClientProperties(service.getSettings());
      return properties
          .givenClient()
          .orElseGet(() -> MADE.computeIfAbsent(factory, absent -> make(factory, properties)));
    } catch (TicketdException error) {
      throw new HibernateException("@TicketdId has no client: " + error.getMessage(), error);
    }
  }

  private static TicketdClient make(SessionFactoryImplementor factory, ClientProperties given) {
    var client =
        given.build(
            bundle -> {
              throw new HibernateException(
                  "ticketd.ssl.bundle works only among Spring Boot's own properties, beside"
                      + " ticketd.servers. Among Hibernate's, use ticketd.tls-ca");
            });
    factory.addObserver(new Closer());
    return client;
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
