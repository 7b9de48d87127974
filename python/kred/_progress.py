"""The progress bar of a long call."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import TextIO

_CELLS = 30

_thread = threading.local()


class Bar:
    """One line, redrawn in place and wiped at the end."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._first: tuple[float, float] | None = None
        self._shown = ""

    def update(self, fraction: float, /) -> None:
        now = time.monotonic()
        fraction = min(max(fraction, 0.0), 1.0)
        start, start_fraction = self._first = self._first or (now, fraction)
        filled = int(fraction * _CELLS)
        line = f"kred {int(fraction * 100):3d}% [{'#' * filled:<{_CELLS}}]"
        if fraction > start_fraction:
            line += f" {_duration((now - start) * (1 - fraction) / (fraction - start_fraction))} left"
        # A line that wraps cannot be redrawn.
        line = line.ljust(len(self._shown))[: self._columns() - 1]
        if line != self._shown:
            self._shown = line
            self._write(f"\r{line}")

    def close(self) -> None:
        if self._shown:
            self._write(f"\r{' ' * len(self._shown)}\r")

    def _columns(self) -> int:
        try:
            return os.get_terminal_size(self._stream.fileno()).columns or 80
        except (AttributeError, OSError, ValueError):
            return 80

    def _write(self, text: str) -> None:
        # A terminal that has gone away is no reason to lose the result.
        with contextlib.suppress(OSError, ValueError):
            self._stream.write(text)
            self._stream.flush()


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """No bar for this thread's calls, which are small parts of a job."""
    _thread.is_hidden = True
    try:
        yield
    finally:
        _thread.is_hidden = False


def open_bar() -> Bar | None:
    """A bar if someone is watching stderr, on a terminal or in a notebook."""
    if getattr(_thread, "is_hidden", False):
        return None
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel."):
        return Bar(stream)
    try:
        return Bar(stream) if stream.isatty() else None
    except (AttributeError, OSError, ValueError):
        return None


def _duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02d}:{seconds:02d}" if hours else f"{minutes}:{seconds:02d}"
