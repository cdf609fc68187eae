package ticketd.spring;

import io.grpc.TlsChannelCredentials;
import java.util.HashMap;
import java.util.Map;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.EnumerablePropertySource;
import org.springframework.core.env.Environment;
import org.springframework.core.type.AnnotatedTypeMetadata;
import org.springframework.orm.jpa.AbstractEntityManagerFactoryBean;
import ticketd.ClientProperties;
import ticketd.TicketdClient;

/**
 * Makes a {@link TicketdClient} bean if {@code ticketd.servers} is set and the application has
 * none. The context closes it. Either bean serves {@link ticketd.hibernate.TicketdId}.
 */
@AutoConfiguration
public class TicketdAutoConfiguration {
  @Bean
  @ConditionalOnMissingBean
  @Conditional(HasServers.class)
  TicketdClient ticketdClient(Environment environment, ObjectProvider<SslBundles> bundles) {
    var properties = propertiesOf(environment);
    properties.replaceAll((name, value) -> environment.resolveRequiredPlaceholders(value));
    return new ClientProperties(properties)
        .build(
            name -> {
              var managers = bundles.getObject().getBundle(name).getManagers();
              return TlsChannelCredentials.newBuilder()
                  .trustManager(managers.getTrustManagers())
                  .keyManager(managers.getKeyManagers());
            });
  }

  /**
   * Each value is from the first source that has it under any spelling. Spring's own binding would
   * pass over {@code ticketd.cluster.id}, or print the value of a misspelt token as it refused it.
   */
  private static Map<String, String> propertiesOf(Environment environment) {
    var all = new HashMap<String, String>();
    for (var source : ((ConfigurableEnvironment) environment).getPropertySources()) {
      if (source instanceof EnumerablePropertySource<?> listed) {
        var own = new HashMap<String, String>();
        for (var given : listed.getPropertyNames()) {
          // The items of a list are joined.
          var name = ClientProperties.nameOf(given.replaceFirst("(\\[\\d+]|_\\d+_?)$", ""));
          if (name.isPresent() || given.startsWith("ticketd.")) {
            own.merge(name.orElse(given), "" + listed.getProperty(given), (a, b) -> a + "," + b);
          }
        }
        own.forEach(all::putIfAbsent);
      }
    }
    return all;
  }

  static final class HasServers implements Condition {
    @Override
    public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
      return propertiesOf(context.getEnvironment()).containsKey(ClientProperties.SERVERS);
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnClass(AbstractEntityManagerFactoryBean.class)
  static class Jpa {
    @Bean
    static BeanPostProcessor ticketdForHibernate(
        Environment environment, ObjectProvider<TicketdClient> clients) {
      return new BeanPostProcessor() {
        @Override
        public Object postProcessBeforeInitialization(Object bean, String name) {
          if (bean instanceof AbstractEntityManagerFactoryBean factory) {
            complete(factory.getJpaPropertyMap(), environment, clients);
          }
          return bean;
        }
      };
    }

    /** Properties under spring.jpa.properties make a client of Hibernate's own, and come first. */
    private static void complete(
        Map<String, Object> jpa, Environment environment, ObjectProvider<TicketdClient> clients) {
      var own =
          jpa.keySet().stream().flatMap(key -> ClientProperties.nameOf(key).stream()).toList();
      if (own.isEmpty()) {
        clients.ifUnique(client -> jpa.put(ClientProperties.CLIENT, client));
        return;
      }
      propertiesOf(environment)
          .forEach(
              (name, value) -> {
                if (ClientProperties.nameOf(name).isPresent() && !own.contains(name)) {
                  jpa.put(name, environment.resolveRequiredPlaceholders(value));
                }
              });
    }
  }
}
