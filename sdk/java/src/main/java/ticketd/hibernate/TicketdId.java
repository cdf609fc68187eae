package ticketd.hibernate;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.hibernate.annotations.IdGeneratorType;
import org.hibernate.annotations.ValueGenerationType;

/**
 * Fills a field with an ID from ticketd: a key when its entity is persisted, and any other field by
 * the time that it is inserted. The field is a long, an int, a short, a BigInteger, a BigDecimal or
 * a String. An ID that does not fit is an error.
 *
 * <p>Set Hibernate's property {@code ticketd.client} to a {@link ticketd.TicketdClient}. Or set
 * {@code ticketd.servers} and the other {@link ticketd.ClientProperties}: that client closes with
 * the session factory.
 */
@IdGeneratorType(TicketdIdGenerator.class)
@ValueGenerationType(generatedBy = TicketdIdGenerator.class)
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.FIELD, ElementType.METHOD})
public @interface TicketdId {
  /** The sequence's name. */
  String value();

  /** With false, each ID is a call to a server, as an ordered sequence needs. */
  boolean prefetch() default true;
}
