"""The real clocks, whatever a test has done to the `time` module.

freezegun replaces that module's functions wherever they are held, and then shows some threads the
real time and others the frozen one. It does not know the functions of a second copy of the module.
"""

import importlib.util
import inspect
import time
from collections.abc import Callable

_spec = importlib.util.find_spec("time")
assert _spec and _spec.loader
_time = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_time)

wall: Callable[[], float] = _time.time
monotonic: Callable[[], float] = _time.monotonic


def is_replaced() -> bool:
    """If so, the timers of an event loop may stand still."""
    return not inspect.isbuiltin(time.monotonic)
