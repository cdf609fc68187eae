"""number_documents.py SERVER SEQUENCE COUNT SCOPE...: prints each scope's documents a second."""

import sys
import time
from datetime import date

import ticketd

server, sequence, count, *scopes = sys.argv[1:]
day = date(2026, 3, 31)
with ticketd.Client([server], timeout=60) as client:
    for scope in scopes:
        documents = [ticketd.Document(f"{n:036d}", scope, day) for n in range(int(count))]
        started = time.monotonic()
        results = client.assign_batch(sequence, documents)
        took = time.monotonic() - started
        for number, result in enumerate(results, 1):
            if isinstance(result, ticketd.TicketdError) or result.number != number:
                sys.exit(f"document {number} got {result}")
        print("ticketd", len(results) / took)
