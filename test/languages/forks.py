"""A prefetch that is warm, and in use, while its process forks.

`forks.py WAY` prints each child's IDs as a line of JSON. gunicorn serves `app`.
"""

import ctypes
import json
import multiprocessing
import os
import sys
import threading

import ticketd

client = ticketd.Client([os.environ["SERVER"]], timeout=30)
ids = client.prefetch("orders")


def draw(_=None):
    cached = [ids.next() for _ in range(20)]
    return json.dumps(
        {"pid": os.getpid(), "ids": [str(id) for id in (*cached, client.next("orders"))]}
    )


def app(environ, start_response):
    start_response("200 OK", [])
    return [draw().encode()]


def keep_busy():
    while True:
        client.next("default")


def with_pool():
    threading.Thread(target=keep_busy, daemon=True).start()
    # Each child takes one task, so most forks are from the pool's own thread.
    with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=1) as pool:
        lines = pool.map_async(draw, range(30), 1).get(90)
    # Not while the pool can fork: a child would inherit the buffered lines, and print them again.
    print("\n".join(lines), flush=True)


def with_fork(fork):
    for _ in range(5):
        ids.next()  # So that the cache is open for taking without a lock.
        if (pid := fork()) == 0:
            print(draw(), flush=True)
            client.close()
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0


print(draw(), flush=True)
if __name__ == "__main__":
    if sys.argv[1] == "multiprocessing":
        with_pool()
    elif sys.argv[1] == "os.fork":
        with_fork(os.fork)
    else:
        # As uWSGI does by default: from C, with the GIL held, and with none of Python's hooks.
        threading.Event().wait(0.2)
        with_fork(ctypes.PyDLL(None).fork)
    print(draw(), flush=True)
