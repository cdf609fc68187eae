package example;

import org.springframework.boot.CommandLineRunner;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;
import ticketd.TicketdClient;

/**
 * Stores a purchase, numbers its invoice, and ends. Its settings are in application.yaml.
 *
 * <pre>
 * ticketd sequence create orders --strategy auto-increment
 * ticketd sequence create invoices --strategy gapless --dated year --template 'INV-{yyyy}-{n:6}'
 * mvn -f ../../sdk/java install && mvn package && java -jar target/shop.jar
 * </pre>
 */
@SpringBootApplication
public class Shop {
  /** Closing the context closes the client. */
  public static void main(String[] args) {
    SpringApplication.run(Shop.class, args).close();
  }

  @Bean
  CommandLineRunner sell(Purchases purchases, TicketdClient ticketd) {
    return args -> {
      // It is committed first: a number is never given back, so it must not be rolled back.
      var purchase = purchases.save(new Purchase());
      purchase.invoice = ticketd.assign("invoices", purchase.id.toString()).text();
      purchases.save(purchase);
      System.out.println("Purchase " + purchase.id + " has invoice " + purchase.invoice);
    };
  }
}
