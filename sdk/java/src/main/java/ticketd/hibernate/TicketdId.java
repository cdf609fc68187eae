package ticketd.hibernate;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;

/**
 * Takes a {@code Long} id from ticketd when its entity is persisted.
 *
 * <p>Set Hibernate's property {@code ticketd.client} to a {@link ticketd.TicketdClient}. Or set
 * {@code ticketd.servers} to a list with commas, and {@code ticketd.token} and {@code
 * ticketd.cluster-id} as needed: that client closes with the session factory.
 */
@IdGeneratorType(TicketdIdGenerator.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface TicketdId {
  /** The sequence's name. */
  String value();

  /** With false, each ID is a call to a server, as an ordered sequence needs. */
  boolean prefetch() default true;
}
