"""Ctrl-C, which must stop a call and mustn't strike where that does harm."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")


def _python_handler() -> Any:
    """Return the function that Ctrl-C would call on this thread, if any. Only the main thread gets signals."""
    if threading.current_thread() is not threading.main_thread():
        return None
    handler = signal.getsignal(signal.SIGINT)
    return handler if callable(handler) else None


@dataclass
class _Watch:
    """A handler that passes Ctrl-C on, or holds it back while `is_deferring`."""

    handler: Callable[[int, FrameType | None], Any]
    thread: int
    is_deferring: bool = False
    was_pressed: bool = False

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.is_deferring:
            self.was_pressed = True
        else:
            self.handler(number, frame)


_watch: _Watch | None = None


@contextmanager
def interrupts_watched() -> Iterator[None]:
    """Make it cheap to defer Ctrl-C within the block. Changing the handler takes longer than a small kernel."""
    global _watch
    handler = _python_handler()
    if handler is None or _watch is not None:
        yield
        return
    try:
        _watch = _Watch(handler, threading.get_ident())
        signal.signal(signal.SIGINT, _watch)
        yield
    finally:
        _watch = None
        signal.signal(signal.SIGINT, handler)


def call_uninterrupted(function: Callable[..., T], *args: Any, **options: Any) -> T:
    """Call a function, and hold back Ctrl-C until it has returned."""
    watch = _watch
    if watch is None:
        with interrupts_deferred():
            return function(*args, **options)
    if watch.is_deferring or watch.thread != threading.get_ident():
        return function(*args, **options)
    try:
        watch.is_deferring = True
        return function(*args, **options)
    finally:
        watch.is_deferring = False
        if watch.was_pressed:
            watch.was_pressed = False
            signal.raise_signal(signal.SIGINT)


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
