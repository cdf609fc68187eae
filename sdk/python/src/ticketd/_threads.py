import threading
from collections.abc import Callable


class Threads:
    """The threads of one client. They never keep the process alive."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[threading.Thread] = set()

    def start(self, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            finally:
                with self._lock:
                    self._running.discard(thread)

        thread = threading.Thread(target=run, name="ticketd", daemon=True)
        with self._lock:
            thread.start()
            self._running.add(thread)

    def join(self) -> None:
        with self._lock:
            running = self._running - {threading.current_thread()}
        for thread in running:
            # Only a name lookup, which cannot be cancelled, takes this long.
            thread.join(1)
