"""Starts child processes, restarts those that die, and stops them in order.

It has one thread and no event loop, which is what makes forking from it safe.
"""

import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Self

from remit.failures import CommandFailed
from remit.local import logs
from remit.local.children import HANDLED_SIGNALS, STOP_SIGNALS, Child, fork

FIRST_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 10
# A child that ran this long was healthy, so its back-off starts over.
HEALTHY_SECONDS = 10
START_SECONDS = 300
STOP_SECONDS = 15
IDLE_SECONDS = 60


class StopRequested(CommandFailed):
    """Ctrl-C, SIGTERM or a closed terminal. A command that runs until then suppresses it."""


class Supervisor:
    def __init__(
        self,
        *,
        log_folder: Path,
        on_change: Callable[[Supervisor], None],
        release_in_child: Callable[[Child], None],
    ) -> None:
        self.children: list[Child] = []
        self.started = False
        self._log_folder = log_folder
        self._on_change = on_change
        self._release_in_child = release_in_child
        self._stop_requested = False
        self._wakeups, self._waker = socket.socketpair()

    def __enter__(self) -> Self:
        self._waker.setblocking(False)
        signal.set_wakeup_fd(self._waker.fileno(), warn_on_full_buffer=False)
        for number in HANDLED_SIGNALS:
            # Under `nohup`, a closed terminal is no reason to stop.
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note_signal)
        self._on_change(self)
        return self

    def __exit__(self, *_: object) -> None:
        for order in sorted({child.stop_order for child in self.children}):
            self._stop([child for child in self.children if child.stop_order == order])
        signal.set_wakeup_fd(-1)
        self._wakeups.close()
        self._waker.close()

    def start(self, *children: Child) -> None:
        """Start children, and keep them running from now on."""
        for child in children:
            self.children.append(child)
            self._fork(child, self._log_of(child))
        self._on_change(self)

    def mark_started(self) -> None:
        """From here on, no number of failures makes the supervisor give up on a child."""
        self.started = True
        self._on_change(self)

    def run_job(self, work: Callable[[], object]) -> None:
        """Do `work` in a passing child, so that its imports and threads stay out of this process.

        It writes to the terminal. If it fails, it has said why, and the command exits.
        """
        job = Child(name="job", run=work)
        self._fork(job, log=None)
        try:
            while not _reap(job):
                self._tend(IDLE_SECONDS)
        finally:
            self._stop([job])
        if job.exit_code != 0:
            raise SystemExit(1 if (job.exit_code or 0) > 0 else f"A step {_ending(job)}.")

    def wait_until(self, is_ready: Callable[[], bool], name: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not is_ready():
            if time.monotonic() > deadline:
                raise CommandFailed(
                    f"{name} was not ready after {START_SECONDS} seconds.",
                    f"The logs in {self._log_folder} should say why.",
                )
            self._tend(0.03)

    def keep_running(self) -> NoReturn:
        while True:
            self._tend(IDLE_SECONDS)
            with suppress(OSError):  # A full disk must not take the supervisor down.
                logs.trim(self._log_folder)

    def _tend(self, seconds: float) -> None:
        """Sleep until something happens, at most `seconds`, and deal with it."""
        now = time.monotonic()
        due = [child.restart_at - now for child in self.children if child.restart_at is not None]
        self._sleep(min([seconds, *due]))
        if self._stop_requested:
            raise StopRequested("Stopped before the end.")
        for child in self.children:
            if _reap(child):
                self._plan_restart(child)
            elif child.restart_at is not None and child.restart_at <= time.monotonic():
                self._fork(child, self._log_of(child))
            else:
                continue
            with suppress(OSError):
                self._on_change(self)

    def _plan_restart(self, child: Child) -> None:
        now = time.monotonic()
        was_healthy = self.started and now - child.started_at > HEALTHY_SECONDS
        child.failures = 1 if was_healthy else child.failures + 1
        log = self._log_of(child)
        if not self.started and child.failures >= child.first_start_attempts:
            raise CommandFailed(
                f"{child.name} {_ending(child)} while starting:\n{logs.last_lines(log)}",
                f"Its whole log is {log}.",
            )
        doublings = min(child.failures - 1, 10)
        child.restart_at = now + min(FIRST_BACKOFF_SECONDS * 2**doublings, MAX_BACKOFF_SECONDS)
        with suppress(OSError):  # Nobody may be reading.
            print(f"{child.name} {_ending(child)}; restarting it. See {log}", file=sys.stderr)

    def _fork(self, child: Child, log: Path | None) -> None:
        def release() -> None:
            self._wakeups.close()
            self._waker.close()
            self._release_in_child(child)

        child.pid = fork(child, log=log, release=release)
        child.started_at = time.monotonic()
        child.restart_at = None

    def _stop(self, children: list[Child]) -> None:
        deadline = time.monotonic() + STOP_SECONDS
        for child in children:
            if child.pid:
                os.kill(child.pid, child.stop_signal)
        for child in children:
            while child.pid and not _reap(child):
                if time.monotonic() > deadline:
                    os.kill(child.pid, signal.SIGKILL)
                self._sleep(0.1)

    def _sleep(self, seconds: float) -> None:
        if select.select([self._wakeups], [], [], max(seconds, 0))[0]:
            self._wakeups.recv(4096)

    def _note_signal(self, number: int, _frame: object) -> None:
        if number in STOP_SIGNALS:
            self._stop_requested = True

    def _log_of(self, child: Child) -> Path:
        return self._log_folder / f"{child.name}.log"


def _reap(child: Child) -> bool:
    """Whether the child has ended since the last look."""
    if child.pid is None:
        return False
    pid, wait_status = os.waitpid(child.pid, os.WNOHANG)
    if pid:
        child.pid = None
        child.exit_code = os.waitstatus_to_exitcode(wait_status)
    return bool(pid)


def _ending(child: Child) -> str:
    code = child.exit_code or 0
    return f"was ended by signal {-code}" if code < 0 else f"exited with status {code}"
