package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.base.Throwables;
import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.hibernate.HibernateException;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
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

  @Entity(name = "Odd")
  static class Odd {
    @Id Long id;

    @TicketdId("orders")
    Double number;
  }

  @Entity(name = "Narrow")
  static class Narrow {
    @Id
    @TicketdId("orders")
    Integer id;
  }

  private static SessionFactory factoryWith(Map<String, Object> properties) {
    return factoryWith(properties, Purchase.class, Ticket.class);
  }

  static SessionFactory factoryWith(Map<String, Object> properties, Class<?>... entities) {
    var configuration = new Configuration().addAnnotatedClasses(entities);
    configuration
        .setJdbcUrl("jdbc:h2:mem:" + UUID.randomUUID())
        .setProperty("hibernate.hbm2ddl.auto", "create-only");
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
  void fieldThatCannotHoldTheIdIsRefused() {
    var odd = assertThrows(HibernateException.class, () -> factoryWith(Map.of(), Odd.class));
    assertTrue(Throwables.getRootCause(odd).getMessage().contains("Odd.number"), odd.toString());
    var wide = new FakeSequence(Strategy.AUTO_INCREMENT).start(1L << 32);
    try (var client = TicketdClient.fake(Map.of("orders", wide));
        var factory = factoryWith(Map.of("ticketd.client", client), Narrow.class)) {
      var error =
          assertThrows(
              HibernateException.class,
              () -> factory.inTransaction(session -> session.persist(new Narrow())));
      assertTrue(error.getMessage().contains("4294967296 does not fit"), error.getMessage());
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ticketd.cluster-id",
        "ticketd.cluster.id",
        "ticketd.clusterId",
        "TICKETD_CLUSTER_ID"
      })
  void clusterIdGuardsUnderEachOfSpringsNames(String name) throws IOException {
    try (var server = new MockServer();
        var factory =
            factoryWith(
                Map.of(
                    "ticketd.servers", server.address(), "ticketd.timeout", "1m", name, "theirs"),
                Ticket.class)) {
      var error =
          assertThrows(
              TicketdException.class,
              () -> factory.inTransaction(session -> session.persist(new Ticket())));
      assertEquals(Reason.WRONG_CLUSTER, error.reason());
    }
  }

  @Test
  void missingOrMisspeltPropertyIsNamed() {
    var cases =
        Map.of(
            "ticketd.servers",
            Map.<String, Object>of(),
            "ticketd.cluster",
            Map.<String, Object>of("ticketd.cluster", "x"),
            "ticketd.cluster-id has two values",
            Map.<String, Object>of("ticketd.cluster-id", "x", "TICKETD_CLUSTER_ID", "y"),
            "ticketd.tls-ca must be the path",
            Map.<String, Object>of("ticketd.servers", "127.0.0.1", "ticketd.tls.ca", "none.pem"));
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
