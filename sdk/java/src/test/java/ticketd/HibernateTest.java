package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.util.List;
import java.util.Map;
import org.hibernate.HibernateException;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.junit.jupiter.api.Test;
import ticketd.FakeSequence.Strategy;
import ticketd.hibernate.TicketdId;

class HibernateTest {
  @Entity(name = "Purchase")
  static class Purchase {
    @Id
    @TicketdId("orders")
    Long id;
  }

  @Entity(name = "Ticket")
  static class Ticket {
    @Id
    @TicketdId(value = "tickets", prefetch = false)
    long id;
  }

  private static SessionFactory factoryWith(Map<String, Object> properties) {
    var configuration = new Configuration().addAnnotatedClasses(Purchase.class, Ticket.class);
    configuration.setJdbcUrl("jdbc:h2:mem:").setProperty("hibernate.hbm2ddl.auto", "create-only");
    configuration.getProperties().putAll(properties);
    return configuration.buildSessionFactory();
  }

  @Test
  void entitiesGetTheirIdsWhenTheyArePersisted() {
    var sequences =
        Map.of(
            "orders",
            new FakeSequence(Strategy.AUTO_INCREMENT),
            "tickets",
            new FakeSequence(Strategy.ORDERED));
    try (var client = TicketdClient.fake(sequences);
        var factory = factoryWith(Map.of("ticketd.client", client))) {
      factory.inTransaction(
          session -> {
            var purchase = new Purchase();
            var ticket = new Ticket();
            List.of(new Purchase(), purchase, ticket).forEach(session::persist);
            assertEquals(List.of(2L, 1L), List.of(purchase.id, ticket.id));
            var stored = session.createQuery("select id from Purchase order by id", Long.class);
            assertEquals(List.of(1L, 2L), stored.list());
          });
    }
  }

  @Test
  void missingOrMisspeltPropertyIsNamed() {
    var cases =
        Map.of(
            "ticketd.servers",
            Map.<String, Object>of(),
            "ticketd.clusterId",
            Map.<String, Object>of("ticketd.clusterId", "x"));
    cases.forEach(
        (name, properties) -> {
          try (var factory = factoryWith(properties)) {
            var error =
                assertThrows(
                    HibernateException.class,
                    () -> factory.inTransaction(session -> session.persist(new Purchase())));
            assertTrue(error.getMessage().contains(name), error.getMessage());
          }
        });
  }
}
