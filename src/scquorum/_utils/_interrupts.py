"""Ctrl-C, which must stop a call and mustn't strike where that does harm."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any


def _python_handler() -> Any:
    """Return the function that Ctrl-C would call on this thread, if any. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        return None
    handler = signal.getsignal(signal.SIGINT)
    return handler if callable(handler) else None


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold back Ctrl-C until the block has ended."""
    handler = _python_handler()
    if handler is None:
        yield
        return
    presses = []
    try:
        signal.signal(signal.SIGINT, lambda *press: presses.append(press))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if presses:
            handler(*presses[0])


@contextmanager
def interrupts_kept() -> Iterator[None]:
    """End the block in a KeyboardInterrupt after Ctrl-C, even if other code catches that or turns it into an error."""
    handler = _python_handler()
    if handler is None:
        yield
        return
    raised = []

    def remember(number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    try:
        signal.signal(signal.SIGINT, remember)
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if raised:
            raise raised[0] from None
