"""prefetch.py SERVER SECONDS KIND...: prints the IDs a second of each kind, in turn."""

import sys
import threading
import time

import ticketd

CHUNK = 10_000
server, seconds, *kinds = sys.argv[1:]
ids = ticketd.Client([server]).prefetch("orders")
lock = threading.Lock()
counter = 0


def prefetch():
    for _ in range(CHUNK):
        ids.next()


def loop():
    global counter
    for _ in range(CHUNK):
        time.time()
        with lock:
            counter += 1


for kind in kinds:
    work = {"ticketd": prefetch, "baseline": loop}[kind]
    started, count = time.monotonic(), 0
    while (took := time.monotonic() - started) < float(seconds):
        work()
        count += CHUNK
    print(kind, count / took)
