"""Tells a forked child from its parent, and keeps gRPC still during a fork.

A child must use neither its parent's IDs nor its channels. It can open its own, unless a thread of
the parent was inside gRPC at the fork: then it may crash.
"""

import mmap
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ticketd import _clock

_MADV_WIPEONFORK = 18
_DRAIN_SECONDS = 1.0
# gRPC's own thread outlasts a call by a moment.
_SETTLE_SECONDS = 0.02


class _PidMark:
    def __init__(self) -> None:
        self._pid = os.getpid()

    def __getitem__(self, _: int) -> bool:
        return os.getpid() == self._pid


Mark = mmap.mmap | _PidMark


def _new_mark() -> Mark:
    """`mark[0]` is true in this process only.

    Python's fork hooks would not do, since uWSGI forks without them. A page that the kernel wipes
    in every child costs less than asking for the process id at each ID.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            page = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
            page.madvise(_MADV_WIPEONFORK)
            page[0] = 1
            return page
    return _PidMark()


class Process:
    def __init__(self) -> None:
        self.mark = _new_mark()
        self.lock = threading.Lock()
        self.successors: dict[int, Process] = {}
        self.closers: set[Callable[[], object]] = set()
        """Each closes a channel that must not be open at a fork."""
        self._pid = os.getpid()
        self._changed = threading.Condition()
        self._inside: list[Callable[[], object]] = []
        self._forks = 0
        self._left_at = 0.0

    def is_this_one(self) -> bool:
        return bool(self.mark[0]) and self._pid == os.getpid()

    @contextmanager
    def inside_grpc(self, hurry: Callable[[], object] = lambda: None) -> Iterator[None]:
        """A fork waits for this block, and calls `hurry` if that takes long."""
        with self._changed:
            self._changed.wait_for(lambda: self._forks == 0)
            self._inside.append(hurry)
        try:
            yield
        finally:
            with self._changed:
                self._inside.remove(hurry)
                self._left_at = _clock.monotonic()
                self._changed.notify_all()

    def before_fork(self) -> None:
        with self._changed:
            self._forks += 1
            if not self._changed.wait_for(lambda: not self._inside, _DRAIN_SECONDS):
                for hurry in self._inside:
                    hurry()
                self._changed.wait_for(lambda: not self._inside, _DRAIN_SECONDS)
        while self.closers:
            self.closers.pop()()
            self._left_at = _clock.monotonic()
        if _clock.monotonic() - self._left_at < _SETTLE_SECONDS:
            time.sleep(_SETTLE_SECONDS)

    def after_fork(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


_current = Process()


def current_process() -> Process:
    global _current
    process = _current
    if not process.is_this_one():
        # An emulator may have accepted the advice without following it.
        if isinstance(process.mark, mmap.mmap):
            process.mark[0] = 0
        # Every lock here may have been held at the fork. Threads agree through `setdefault`.
        _current = process = process.successors.setdefault(os.getpid(), Process())
    return process


if sys.platform != "win32":
    os.register_at_fork(
        before=lambda: current_process().before_fork(),
        after_in_parent=lambda: current_process().after_fork(),
        after_in_child=current_process,
    )
