import jakarta.persistence.Entity;
import jakarta.persistence.GeneratedValue;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import java.net.URI;
import java.util.List;
import org.hibernate.Session;
import org.hibernate.SessionFactory;
import org.hibernate.cfg.Configuration;
import ticketd.hibernate.TicketdId;

/** InsertHibernate SERVER DATABASE ORDERS KIND...: prints the seconds of each kind, in turn. */
final class InsertHibernate {
  @Entity(name = "ticketd_order")
  static class Order {
    @Id
    @TicketdId("orders")
    Long id;

    String item;
  }

  @Entity(name = "ticketd_line")
  static class Line {
    @Id
    @TicketdId("orders")
    Long id;

    @ManyToOne Order order;
    String item;
  }

  /** Hibernate's default: a sequence of the database, which gives 50 IDs a call. */
  @Entity(name = "baseline_order")
  static class BaselineOrder {
    @Id @GeneratedValue Long id;
    String item;
  }

  @Entity(name = "baseline_line")
  static class BaselineLine {
    @Id @GeneratedValue Long id;
    @ManyToOne BaselineOrder order;
    String item;
  }

  public static void main(String[] args) {
    int orders = Integer.parseInt(args[2]);
    try (var factory = connect(args[0], URI.create(args[1]))) {
      for (var kind : List.of(args).subList(3, args.length)) {
        factory.getSchemaManager().truncateMappedObjects();
        long started = System.nanoTime();
        factory.inTransaction(session -> insert(session, kind, orders));
        System.out.println(kind + " " + (System.nanoTime() - started) / 1e9);
      }
    }
  }

  private static void insert(Session session, String kind, int orders) {
    for (int at = 1; at <= orders; at++) {
      if (kind.equals("ticketd")) {
        addOrder(session, Integer.toString(at));
      } else {
        addBaselineOrder(session, Integer.toString(at));
      }
      if (at % 1000 == 0) {
        session.flush();
        session.clear();
      }
    }
  }

  private static void addOrder(Session session, String item) {
    var order = new Order();
    order.item = item;
    session.persist(order);
    for (int at = 0; at < 4; at++) {
      var line = new Line();
      line.order = order;
      line.item = item;
      session.persist(line);
    }
  }

  private static void addBaselineOrder(Session session, String item) {
    var order = new BaselineOrder();
    order.item = item;
    session.persist(order);
    for (int at = 0; at < 4; at++) {
      var line = new BaselineLine();
      line.order = order;
      line.item = item;
      session.persist(line);
    }
  }

  private static SessionFactory connect(String server, URI database) {
    var login = database.getUserInfo().split(":");
    var url =
        "jdbc:postgresql://%s:%d%s?reWriteBatchedInserts=true"
            .formatted(database.getHost(), database.getPort(), database.getPath());
    return new Configuration()
        .addAnnotatedClasses(Order.class, Line.class, BaselineOrder.class, BaselineLine.class)
        .setJdbcUrl(url)
        .setCredentials(login[0], login[1])
        .setProperty("hibernate.hbm2ddl.auto", "create-only")
        .setProperty("hibernate.jdbc.batch_size", "1000")
        .setProperty("hibernate.order_inserts", "true")
        .setProperty("ticketd.servers", server)
        .buildSessionFactory();
  }
}
