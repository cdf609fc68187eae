package ticketd.hibernate;

import com.google.common.primitives.Primitives;
import jakarta.persistence.Id;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Method;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.EnumSet;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.function.LongSupplier;
import org.hibernate.MappingException;
import org.hibernate.engine.spi.SharedSessionContractImplementor;
import org.hibernate.generator.AnnotationBasedGenerator;
import org.hibernate.generator.BeforeExecutionGenerator;
import org.hibernate.generator.EventType;
import org.hibernate.generator.EventTypeSets;
import org.hibernate.generator.GeneratorCreationContext;
import org.hibernate.id.IdentifierGenerationException;

/** The generator behind {@link TicketdId}. */
@SuppressWarnings("serial") // Hibernate serializes a session factory by its name.
public final class TicketdIdGenerator
    implements BeforeExecutionGenerator, AnnotationBasedGenerator<TicketdId> {
  private static final Map<Class<?>, LongFunction<Object>> CONVERSIONS =
      Map.of(
          Integer.class, Math::toIntExact,
          Short.class, id -> BigInteger.valueOf(id).shortValueExact(),
          BigInteger.class, BigInteger::valueOf,
          BigDecimal.class, BigDecimal::valueOf,
          String.class, Long::toString);

  private TicketdId annotation;
  private String field;
  private boolean isKey;
  private LongFunction<Object> conversion;
  private volatile LongSupplier ids;

  @Override
  @SuppressWarnings("removal") // Hibernate has no other form before 7.3.
  public void initialize(TicketdId annotation, Member member, GeneratorCreationContext context) {
    this.annotation = annotation;
    isKey = ((AnnotatedElement) member).isAnnotationPresent(Id.class);
    field = member.getDeclaringClass().getName() + "." + member.getName();
    Class<?> declared =
        member instanceof Field own ? own.getType() : ((Method) member).getReturnType();
    var type = Primitives.wrap(declared);
    // A generic superclass declares its key as an Object, or as a Serializable.
    conversion = type.isAssignableFrom(Long.class) ? id -> id : CONVERSIONS.get(type);
    if (conversion == null) {
      throw new MappingException(
          "@TicketdId cannot fill " + field + ", a " + type.getName() + ". Make it a Long");
    }
  }

  @Override
  public Object generate(
      SharedSessionContractImplementor session, Object owner, Object current, EventType event) {
    if (isKey && current != null) {
      return current; // Hibernate asks again for a part of an @IdClass, once the key is settled.
    }
    if (ids == null) {
      var client = Clients.of(session.getFactory());
      var sequence = annotation.value();
      ids = annotation.prefetch() ? client.prefetch(sequence)::next : () -> client.next(sequence);
    }
    long id = ids.getAsLong();
    try {
      return conversion.apply(id);
    } catch (ArithmeticException overflow) {
      throw new IdentifierGenerationException(
          "The ID " + id + " does not fit " + field + ". Make it a Long", overflow);
    }
  }

  @Override
  public EnumSet<EventType> getEventTypes() {
    return EventTypeSets.INSERT_ONLY;
  }
}
