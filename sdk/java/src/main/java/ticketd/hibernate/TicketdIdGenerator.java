package ticketd.hibernate;

import java.util.EnumSet;
import java.util.function.LongSupplier;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;

/** The generator behind {@link TicketdId}. */
@SuppressWarnings("serial") // Hibernate serializes a session factory by its name.
public final class TicketdIdGenerator implements BeforeExecutionGenerator {
  private final TicketdId annotation;
  private volatile LongSupplier ids;

  /** Hibernate calls it. */
  public TicketdIdGenerator(TicketdId annotation) {
    this.annotation = annotation;
  }

  @Override
  public Object generate(
      SharedSessionContractImplementor session, Object owner, Object current, EventType event) {
    if (ids == null) {
      var client = Clients.of(session.getFactory());
      var sequence = annotation.value();
      ids = annotation.prefetch() ? client.prefetch(sequence)::next : () -> client.next(sequence);
    }
    return ids.getAsLong();
  }

  @Override
  public EnumSet<EventType> getEventTypes() {
    return EventTypeSets.INSERT_ONLY;
  }
}
