import threading
from collections.abc import Callable


class Threads:
    """The threads of one client. They never keep the process alive."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[threading.Thread] = set()

    def try_start(self, work: Callable[[], object]) -> bool:
        """False if there is no thread to be had, as in an `atexit` handler of Python 3.12."""

        def run() -> None:
            try:
                work()
            finally:
                with self._lock:
                    self._running.discard(thread)

        thread = threading.Thread(target=run, name="ticketd", daemon=True)
        with self._lock:
            try:
                thread.start()
            except RuntimeError:
                return False
            self._running.add(thread)
            return True

    def join(self) -> None:
        with self._lock:
            running = self._running - {threading.current_thread()}
        for thread in running:
            # Only a name lookup, which cannot be cancelled, takes this long.
            thread.join(1)
