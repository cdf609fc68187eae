package example;

import jakarta.persistence.Entity;
import jakarta.persistence.Id;
import ticketd.hibernate.TicketdId;

/** It gets its key when it is saved, and its invoice's number afterwards. */
@Entity
public class Purchase {
  @Id
  @TicketdId("orders")
  Long id;

  String invoice;
}
