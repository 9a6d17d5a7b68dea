"""A study's progress bar."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_FORMAT = "{desc}: {percentage:3.0f}%|{bar}| {n:.1f}/{total:.0f} runs [{elapsed}<{remaining}{postfix}]"
_UNKNOWN_SECONDS = 60.0  # for a stack whose time could not be estimated


class Bar:
    """Counts finished runs. A stack may take minutes, so its runs count in part by its estimated time."""

    def __init__(self, name: str, total: int, shown: bool) -> None:
        self._tqdm = tqdm(total=total, desc=name, smoothing=0, bar_format=_FORMAT, disable=not shown)
        self._flying: dict[int, tuple[float, float, int]] = {}
        self._done = 0

    def start(self, stack: int, runs: int, seconds: float) -> None:
        """A stack begins."""
        self._flying[stack] = time.monotonic(), seconds if seconds > 0 else _UNKNOWN_SECONDS, runs

    def end(self, stack: int, done: int, failed: int) -> None:
        """A stack has ended, and in all so many runs are done and so many have failed."""
        self._flying.pop(stack, None)
        self._done = done
        if failed:
            self._tqdm.set_postfix(failed=failed, refresh=False)

    def _draw(self) -> None:
        count = float(self._done)
        for started, seconds, runs in list(self._flying.values()):
            share = (time.monotonic() - started) / seconds
            count += runs * (share if share < 0.5 else 1 - 0.25 / share)  # it slows, and never arrives
        self._tqdm.n = min(count, self._tqdm.total)
        self._tqdm.refresh()

    @contextmanager
    def moving(self) -> Iterator[None]:
        """Redraw it from another thread, since training may hold this one."""
        stop = threading.Event()

        def redraw() -> None:
            while not stop.wait(1):
                self._draw()

        thread = threading.Thread(target=redraw, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            self._flying.clear()
            self._draw()
            self._tqdm.close()
