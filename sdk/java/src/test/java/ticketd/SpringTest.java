package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.base.Throwables;
import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.BeanCreationException;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.context.annotation.AnnotationConfigApplicationContext;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import ticketd.spring.TicketdAutoConfiguration;

/** The example in examples/spring is run on a real server by test/languages. */
class SpringTest {
  private static AnnotationConfigApplicationContext start(
      Map<String, Object> variables, Map<String, Object> file, TicketdClient... own) {
    var context = new AnnotationConfigApplicationContext();
    var sources = context.getEnvironment().getPropertySources();
    sources.addFirst(new MapPropertySource("file", file));
    sources.addFirst(new SystemEnvironmentPropertySource("variables", variables));
    for (var client : own) {
      context.registerBean(TicketdClient.class, () -> client);
    }
    context.register(TicketdAutoConfiguration.class);
    context.refresh();
    return context;
  }

  private static Map<String, Object> givenToHibernate(
      AnnotationConfigApplicationContext context, Map<String, Object> jpa) {
    var factory = new LocalContainerEntityManagerFactoryBean();
    factory.setJpaPropertyMap(jpa);
    context
        .getBean("ticketdForHibernate", BeanPostProcessor.class)
        .postProcessBeforeInitialization(factory, "");
    return factory.getJpaPropertyMap();
  }

  @Test
  void clientHasThePropertiesOfTheFirstSourceAndClosesWithTheContext() throws IOException {
    try (var server = new MockServer()) {
      // Kubernetes sets the last for a service that is called ticketd.
      Map<String, Object> variables =
          Map.of(
              "TICKETD_CLUSTER_ID", "ours", "IDS", server.address(), "TICKETD_PORT", "tcp://a:1");
      var context =
          start(
              variables,
              Map.of(
                  "ticketd.servers[0]",
                  "${IDS}",
                  "ticketd.cluster.id",
                  "theirs",
                  "ticketd.timeout",
                  "1m"));
      var client = context.getBean(TicketdClient.class);
      assertEquals(Optional.of("ours"), client.clusterId());
      assertEquals(1, client.next("orders"));
      context.close();
      var error = assertThrows(TicketdException.class, () -> client.next("orders"));
      assertEquals(Reason.CLOSED, error.reason());
    }
  }

  @Test
  void misspeltPropertyIsNamedWithoutItsValue() {
    Map<String, Object> file = Map.of("ticketd.servers", "127.0.0.1", "ticketd.tokn", "s3cret");
    var error = assertThrows(BeanCreationException.class, () -> start(Map.of(), file));
    var text = Throwables.getStackTraceAsString(error);
    assertTrue(text.contains("ticketd.tokn"), text);
    assertFalse(text.contains("s3cret"), text);
  }

  @Test
  void applicationsOwnClientServesHibernate() {
    var fake = TicketdClient.fake(Map.of());
    try (var context = start(Map.of(), Map.of("ticketd.servers", "127.0.0.1"), fake)) {
      assertSame(fake, givenToHibernate(context, Map.of()).get("ticketd.client"));
    }
  }

  @Test
  void hibernatesOwnPropertiesStayAndAreGuardedByTheEnvironmentsCluster() {
    try (var context =
        start(Map.of("TICKETD_CLUSTER_ID", "ours", "TICKETD_TOKEN", "b"), Map.of())) {
      assertNull(context.getBeanProvider(TicketdClient.class).getIfAvailable());
      assertEquals(
          Map.of(
              "ticketd.servers", "127.0.0.1", "ticketd.token", "a", "ticketd.cluster-id", "ours"),
          givenToHibernate(context, Map.of("ticketd.servers", "127.0.0.1", "ticketd.token", "a")));
    }
  }
}
