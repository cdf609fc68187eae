package ticketd;

/** An ID, and the same in its sequence's template. */
public record IdText(long id, String text) {}
