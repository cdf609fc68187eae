"""A server in memory, for `ticketd.testing`."""
