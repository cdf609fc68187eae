package ticketd;

import java.time.Instant;
import java.time.LocalDate;
import java.util.Optional;

/**
 * A key's number in a gapless sequence.
 *
 * @param period its first day, if the sequence is dated
 */
public record Entry(long number, String text, Optional<LocalDate> period, Instant assignedAt) {}
