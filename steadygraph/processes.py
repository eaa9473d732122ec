"""Warm child processes that answer JSON requests and never outlive their parent.

They are started with `subprocess`, never forked: a fork after OpenMP hangs, and CUDA cannot be
forked at all. Requests travel over a socket, so a library that prints cannot corrupt them.
"""

import contextlib
import fcntl
import json
import logging
import os
import queue
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import psutil

from steadygraph import errors
from steadygraph.errors import SteadygraphError, UnavailableError, disk_full_error, is_disk_full

log = logging.getLogger(__name__)

Emit = Callable[[Any], None]

_CHANNEL_VARIABLE = "STEADYGRAPH_CHANNEL_FD"
_TICK_SECONDS = 0.1


class ChildDiedError(UnavailableError):
    """The child ended before it answered. A negative `returncode` is the signal that ended it."""

    code = "process_died"

    def __init__(self, returncode: int) -> None:
        super().__init__("The process that handled the request died; it is replaced, so try again.")
        self.returncode = returncode


def spawn(
    module: str,
    arguments: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    pass_fds: Sequence[int] = (),
    stdin: int = subprocess.PIPE,
    output: IO[bytes] | None = None,
) -> subprocess.Popen[bytes]:
    """Run the module's `main` in a process whose stdin closes when this one ends in any way."""
    return subprocess.Popen(
        # -P keeps files in the working directory from shadowing libraries.
        [sys.executable, "-P", "-m", "steadygraph.launch", module, *arguments],
        stdin=stdin,
        stdout=output,
        stderr=output,
        env=environment,
        pass_fds=pass_fds,
        # Ctrl-C reaches the parent alone, which then stops its children in order.
        start_new_session=True,
    )


def when_parent_ends(action: Callable[[], None]) -> None:
    """In a process from `spawn`: call `action`, on another thread, once stdin closes."""

    def watch() -> None:
        while os.read(0, 1024):
            pass
        action()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()


class Child:
    """A process for a module whose `main` calls `serve_requests`. It takes one call at a time."""

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        self._module = module
        self._environment = environment
        self._running: _Running | None = None

    @property
    def alive(self) -> bool:
        running = self._running
        return running is not None and running.process.poll() is None

    @property
    def resident_bytes(self) -> int:
        with contextlib.suppress(psutil.NoSuchProcess):
            if running := self._running:
                return int(psutil.Process(running.process.pid).memory_info().rss)
        return 0

    def start(self) -> None:
        """Start the process unless it is running. This does not wait for its imports."""
        if not self.alive:
            self.stop()
            self._running = _Running(self._module, self._environment)

    def call(
        self,
        request: Any,
        *,
        timeout: float | None = None,
        on_event: Emit | None = None,
        on_tick: Callable[[], None] | None = None,
    ) -> Any:
        """The handler's answer to `request`, or the `SteadygraphError` that it raised.

        `on_event` receives what the handler emits, and `on_tick` runs at least ten times a second.
        If either raises, or `timeout` passes, the process is killed; the next call starts another.
        """
        self.start()
        running = self._running
        assert running is not None
        try:
            reply = running.exchange(request, timeout, on_event, on_tick)
        except BaseException:
            self.stop()
            raise
        if "error" not in reply:
            return reply["result"]
        raise error_from(*reply["error"])

    def send_signal(self, number: int) -> None:
        if running := self._running:
            running.process.send_signal(number)

    def stop(self) -> None:
        running, self._running = self._running, None
        if running is not None:
            running.kill()


class ChildPool:
    """Up to `size` children for many threads. Each starts when it is first needed."""

    def __init__(
        self, module: str, size: int, environment: Mapping[str, str] | None = None
    ) -> None:
        self._children = [Child(module, environment) for _ in range(size)]
        # Last in, first out: a warm child is preferred to starting another.
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()
        for child in self._children:
            self._idle.put(child)

    def start(self) -> None:
        """Warm one child, so that the first call does not pay for its imports."""
        with self.borrow() as child:
            child.start()

    @contextlib.contextmanager
    def borrow(self, wait_seconds: float | None = None) -> Iterator[Child]:
        """An idle child, or `UnavailableError` if none comes free in time."""
        try:
            child = self._idle.get(timeout=wait_seconds)
        except queue.Empty:
            raise UnavailableError(
                "The service is busy with other requests; try again shortly.", code="overloaded"
            ) from None
        try:
            yield child
        finally:
            self._idle.put(child)

    def stop(self) -> None:
        for child in self._children:
            child.stop()


def serve_requests(handler: Callable[[Any, Emit], Any]) -> None:
    """A child's main loop: answer each request with `handler(request, emit)`."""
    when_parent_ends(lambda: os._exit(0))
    channel = socket.socket(fileno=int(os.environ.pop(_CHANNEL_VARIABLE)))
    channel.set_inheritable(False)

    def emit(event: Any) -> None:
        channel.sendall(_frame({"event": event}))

    with contextlib.suppress(ConnectionError):
        for line in channel.makefile("rb"):
            try:
                reply = _frame({"result": handler(json.loads(line), emit)})
            except Exception as error:
                reply = _frame({"error": describe_error(error)})
            channel.sendall(reply)


def describe_error(error: BaseException) -> tuple[str, str, str, dict[str, Any]]:
    """What may be shown of `error`. The text of an unforeseen one stays in the log."""
    if isinstance(error, SteadygraphError):
        known = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return known.__name__, error.code, error.detail, error.fields
    if is_disk_full(error):
        return describe_error(disk_full_error())
    log.error("Unexpected error", exc_info=error)
    if isinstance(error, MemoryError):
        detail = "The machine ran out of memory. Use a smaller graph or give it more memory."
        return errors.TooLargeError.__name__, "out_of_memory", detail, {}
    detail = f"An unexpected {type(error).__name__} occurred; the service's log has the details."
    return SteadygraphError.__name__, SteadygraphError.code, detail, {}


def error_from(kind: str, code: str, detail: str, fields: dict[str, Any]) -> SteadygraphError:
    error: SteadygraphError = getattr(errors, kind, SteadygraphError)(
        detail, code=code, fields=fields
    )
    return error


def _frame(message: Any) -> bytes:
    # The standard encoder escapes newlines and lone surrogates, so a line is always one message.
    return json.dumps(message, separators=(",", ":")).encode() + b"\n"


class _Running:
    """A started child, with the socket to it and the write end of its stdin."""

    def __init__(self, module: str, environment: Mapping[str, str] | None) -> None:
        self._channel, theirs = socket.socketpair()
        stdin, lifeline = os.pipe()
        self._lifeline = os.fdopen(lifeline, "wb")
        variables = {**(environment or os.environ), _CHANNEL_VARIABLE: str(theirs.fileno())}
        with theirs, os.fdopen(stdin, "rb"):
            self.process = spawn(module, (), variables, [theirs.fileno()], stdin)
            _kill_on_close(stdin, self.process.pid)
        self._channel.settimeout(_TICK_SECONDS)

    def exchange(
        self,
        request: Any,
        timeout: float | None,
        on_event: Emit | None,
        on_tick: Callable[[], None] | None,
    ) -> dict[str, Any]:
        started = time.monotonic()
        unsent, received = memoryview(_frame(request)), bytearray()
        while timeout is None or time.monotonic() - started < timeout:
            if on_tick:
                on_tick()
            try:
                if unsent:
                    unsent = unsent[self._channel.send(unsent) :]
                    continue
                chunk = self._channel.recv(1 << 20)
            except TimeoutError:
                continue
            except OSError:
                chunk = b""
            if not chunk:
                raise ChildDiedError(self._exit_status())
            received += chunk
            if b"\n" in chunk:
                *lines, received = received.split(b"\n")
                for message in map(json.loads, lines):
                    if "event" not in message:
                        return dict(message)
                    if on_event:
                        on_event(message["event"])
        raise UnavailableError(f"No answer came within {timeout:g} seconds.", code="timed_out")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        self._channel.close()
        self._lifeline.close()

    def _exit_status(self) -> int:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout=5)
        self.process.kill()
        return self.process.wait()


def _kill_on_close(pipe: int, pid: int) -> None:
    """Have Linux kill `pid` when the pipe closes, even while native code holds its GIL."""
    if sys.platform == "linux":
        # Where a sandbox refuses this, the child's own watch on stdin remains.
        with contextlib.suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETOWN, pid)
            fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(pipe, fcntl.F_SETFL, fcntl.fcntl(pipe, fcntl.F_GETFL) | os.O_ASYNC)
