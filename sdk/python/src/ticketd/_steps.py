"""Lets one piece of code serve threads and asyncio: it is a generator that yields its waits."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

from ticketd import _clock

T = TypeVar("T")


class Wait(NamedTuple):
    """Until one of the futures is done, or `_clock.monotonic()` reaches `until`."""

    futures: Sequence[concurrent.futures.Future[Any]]
    until: float

    @property
    def seconds(self) -> float:
        return max(0.0, self.until - _clock.monotonic())


Steps: TypeAlias = Generator[Wait, None, T]


def run(steps: Steps[T]) -> T:
    with closing(steps):
        try:
            while True:
                wait = next(steps)
                concurrent.futures.wait(wait.futures, wait.seconds, "FIRST_COMPLETED")
        except StopIteration as end:
            return cast(T, end.value)


async def run_async(steps: Steps[T]) -> T:
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(woken.set)

    with closing(steps):
        try:
            while True:
                wait = next(steps)
                woken.clear()
                for future in wait.futures:
                    future.add_done_callback(wake)
                timer: threading.Timer | asyncio.TimerHandle
                if _clock.is_replaced():
                    timer = threading.Timer(wait.seconds, wake, [None])
                    timer.start()
                else:
                    timer = loop.call_later(wait.seconds, woken.set)
                try:
                    await woken.wait()
                finally:
                    timer.cancel()
        except StopIteration as end:
            return cast(T, end.value)
