package ticketd;

import java.time.LocalDate;
import java.util.Optional;

/**
 * All that a text stands for.
 *
 * @param period its first day, if the sequence is dated
 */
public record ScopedId(long id, String scope, Optional<LocalDate> period) {}
