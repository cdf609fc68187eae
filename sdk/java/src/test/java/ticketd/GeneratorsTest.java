package ticketd;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.persistence.CascadeType;
import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.IdClass;
import jakarta.persistence.Inheritance;
import jakarta.persistence.InheritanceType;
import jakarta.persistence.MappedSuperclass;
import jakarta.persistence.MapsId;
import jakarta.persistence.OneToOne;
import java.io.Serializable;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.annotations.UuidGenerator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import ticketd.FakeSequence.Strategy;
import ticketd.hibernate.TicketdId;

/** Each scenario leaves the same rows with TicketdId as with Hibernate's own generators. */
class GeneratorsTest {
  @MappedSuperclass
  abstract static class Row {
    String item;
  }

  record Pair(Long id, String item) implements Serializable {}

  static class Ours {
    @Entity(name = "Purchase")
    @Inheritance(strategy = InheritanceType.JOINED)
    static class Purchase extends Row {
      @Id
      @TicketdId("orders")
      Long id;
    }

    @Entity(name = "Gift")
    static class Gift extends Purchase {}

    @Entity(name = "Receipt")
    static class Receipt extends Row {
      @Id Long id;

      @MapsId
      @OneToOne(cascade = CascadeType.ALL)
      Purchase purchase = new Purchase();
    }

    @Entity(name = "Small")
    static class Small extends Row {
      @Id
      @TicketdId("orders")
      int id;
    }

    @Entity(name = "Wide")
    static class Wide extends Row {
      @Id
      @TicketdId("orders")
      BigDecimal id;
    }

    @Entity(name = "Paired")
    @IdClass(Pair.class)
    static class Paired {
      @Id
      @TicketdId("orders")
      Long id;

      @Id String item;
    }

    /** What is generated is not its key. */
    @Entity(name = "Parcel")
    static class Parcel {
      @Id String item;

      @TicketdId("orders")
      String id;
    }
  }

  static class Theirs {
    @Entity(name = "Purchase")
    @Inheritance(strategy = InheritanceType.JOINED)
    static class Purchase extends Row {
      @Id @GeneratedValue Long id;
    }

    @Entity(name = "Gift")
    static class Gift extends Purchase {}

    @Entity(name = "Receipt")
    static class Receipt extends Row {
      @Id Long id;

      @MapsId
      @OneToOne(cascade = CascadeType.ALL)
      Purchase purchase = new Purchase();
    }

    @Entity(name = "Small")
    static class Small extends Row {
      @Id @GeneratedValue int id;
    }

    @Entity(name = "Wide")
    static class Wide extends Row {
      @Id @GeneratedValue BigDecimal id;
    }

    @Entity(name = "Paired")
    @IdClass(Pair.class)
    static class Paired {
      @Id @GeneratedValue Long id;
      @Id String item;
    }

    @Entity(name = "Parcel")
    static class Parcel {
      @Id String item;
      @UuidGenerator String id;
    }
  }

  /** One set of entities, and one of them to work on. */
  record Side(SessionFactory factory, String entity) {
    Object make(String item) {
      var type =
          factory.getMetamodel().getEntities().stream()
              .filter(one -> one.getName().equals(entity))
              .findAny()
              .orElseThrow();
      try {
        return with(type.getJavaType().getDeclaredConstructor().newInstance(), "item", item);
      } catch (ReflectiveOperationException error) {
        throw new AssertionError(error);
      }
    }

    Object persist(String item) {
      var row = make(item);
      run(session -> session.persist(row));
      return row;
    }

    void run(Consumer<Session> work) {
      factory.inTransaction(work::accept);
    }

    void execute(String hql) {
      run(session -> session.createMutationQuery(hql.formatted(entity)).executeUpdate());
    }

    /**
     * The kind of error, if any, and then the items, the IDs and the distinct IDs that are stored.
     */
    String outcomeOf(Consumer<Side> scenario) {
      factory.getSchemaManager().truncateMappedObjects();
      var error = "";
      try {
        scenario.accept(this);
      } catch (RuntimeException refusal) {
        error = refusal.getClass().getSimpleName() + " ";
      }
      var hql =
          "select listagg(e.item, '') within group (order by e.item), count(e.id), count(distinct e.id) from "
              + entity
              + " e";
      Object[] stored =
          factory.fromSession(
              session -> session.createQuery(hql, Object[].class).getSingleResult());
      return error + Arrays.toString(stored);
    }
  }

  private static final Map<String, Consumer<Side>> SCENARIOS =
      Map.of(
          "persist", side -> List.of("a", "b").forEach(side::persist),
          "merge a new one", side -> side.run(session -> session.merge(side.make("a"))),
          "merge a detached one", side -> side.run(session -> session.merge(side.persist("a"))),
          "persist a detached one", side -> side.run(session -> session.persist(side.persist("a"))),
          "merge a deleted one",
              side -> {
                var row = side.persist("a");
                side.execute("delete from %s");
                side.run(session -> session.merge(row));
              },
          "roll back",
              side -> {
                side.run(
                    session -> {
                      session.persist(side.make("a"));
                      session.flush();
                      session.getTransaction().markRollbackOnly();
                    });
              },
          "insert with no state",
              side ->
                  side.factory.inStatelessTransaction(
                      session -> session.insertMultiple(List.of(side.make("a"), side.make("b")))),
          "insert values", side -> side.execute("insert into %s (item) values ('a'), ('b')"),
          "insert from a select",
              side -> {
                List.of("a", "b").forEach(side::persist);
                side.execute("insert into %s (item) select upper(e.item) from %<s e");
              });

  @AutoClose
  private final TicketdClient client =
      TicketdClient.fake(Map.of("orders", new FakeSequence(Strategy.AUTO_INCREMENT)));

  @AutoClose
  private final SessionFactory ours =
      HibernateTest.factoryWith(Map.of("ticketd.client", client), Ours.class.getDeclaredClasses());

  @AutoClose
  private final SessionFactory theirs =
      HibernateTest.factoryWith(Map.of(), Theirs.class.getDeclaredClasses());

  @TestFactory
  Stream<DynamicTest> leaveTheSameRows() {
    return Stream.of(Ours.class.getDeclaredClasses())
        .map(Class::getSimpleName)
        .flatMap(
            entity ->
                SCENARIOS.keySet().stream()
                    .map(
                        name ->
                            DynamicTest.dynamicTest(
                                entity + ": " + name, () -> compare(entity, name))));
  }

  private void compare(String entity, String name) {
    var expected = new Side(theirs, entity).outcomeOf(SCENARIOS.get(name));
    if (name.equals("persist")) {
      assertEquals("[ab, 2, 2]", expected);
    } else if (name.equals("insert from a select") && expected.equals("[ABab, 4, 4]")) {
      // The database would have to make those keys, so Hibernate refuses and inserts nothing.
      expected = "IllegalArgumentException [ab, 2, 2]";
    }
    assertEquals(
        expected, new Side(ours, entity).outcomeOf(SCENARIOS.get(name)), entity + ": " + name);
  }

  private static Object with(Object row, String name, Object value)
      throws ReflectiveOperationException {
    (row instanceof Row ? Row.class : row.getClass()).getDeclaredField(name).set(row, value);
    return row;
  }
}
