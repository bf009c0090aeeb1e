"""The data folder of a local stack, and what it tells about the stack that runs on it."""

import fcntl
import json
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from remit.failures import CommandFailed
from remit.local.folders import write_private

if TYPE_CHECKING:
    from remit_common.settings import Settings


@dataclass(frozen=True)
class Secrets:
    secret_key: str = field(default_factory=secrets.token_hex, repr=False)
    old_secret_keys: list[str] = field(default_factory=list, repr=False)
    postgres_password: str = field(default_factory=secrets.token_hex, repr=False)
    valkey_password: str = field(default_factory=secrets.token_hex, repr=False)


@dataclass(frozen=True)
class Process:
    name: str
    pid: int


@dataclass(frozen=True)
class Status:
    url: str | None
    """The gateway's address on this machine, or None if no stack is running."""
    ready: bool
    processes: list[Process]


class DataDir:
    def __init__(self, path: Path | str) -> None:
        self.path = Path(path).resolve()
        self.logs = self.path / "logs"
        self.files = self.path / "files"
        self.secrets_file = self.path / "secrets.json"
        self._lock_file = self.path / "lock"
        self._run_file = self.path / "run.json"

    @property
    def object_store_url(self) -> str:
        return os.environ.get("REMIT_OBJECT_STORE_URL") or self.files.as_uri()

    def status(self) -> Status:
        from remit.local.network import answers_ready

        run = self._current_run()
        if run is None:
            return Status(url=None, ready=False, processes=[])
        return Status(
            url=run["url"],
            ready=run["started"] and answers_ready(run["url"]),
            processes=[Process(**process) for process in run["processes"]],
        )

    def settings(self) -> Settings:
        """The settings of the running stack."""
        from remit_common.settings import Settings

        run = self._current_run()
        if run is None:
            raise CommandFailed(
                f"Remit is not running on {self.path}.",
                "Start it with `remit up`, or name its folder with --data-dir.",
            )
        return Settings(**run["settings"])

    def secrets(self) -> Secrets:
        """The installation's secrets, which are made at first use."""
        if not self.secrets_file.exists():
            if (self.path / "postgres").exists():
                raise CommandFailed(
                    f"{self.secrets_file} is missing, and the data beside it needs those secrets.",
                    "Put the file back from a backup, or choose another --data-dir.",
                )
            self.keep_secrets(Secrets())
        return Secrets(**json.loads(self.secrets_file.read_text()))

    def keep_secrets(self, kept: Secrets) -> None:
        write_private(self.secrets_file, json.dumps(asdict(kept)))

    def rotate_secret_key(self) -> None:
        if not self.secrets_file.exists():
            raise CommandFailed(f"{self.path} holds no installation.", "Check --data-dir.")
        before = self.secrets()
        old_keys = [before.secret_key, *before.old_secret_keys]
        after = replace(before, secret_key=Secrets().secret_key, old_secret_keys=old_keys)
        self.keep_secrets(after)

    def forget_keys_before(self, key_in_use: str) -> None:
        """Once all that is stored is under `key_in_use`: an old one, until the next restart."""
        before = self.secrets()
        kept = [] if before.secret_key == key_in_use else [key_in_use]
        self.keep_secrets(replace(before, old_secret_keys=kept))

    @contextmanager
    def held(self) -> Iterator[TextIO]:
        """Create the folder if need be, and keep other stacks off it. Yields the locked file."""
        try:
            for folder in (self.path, self.logs, self.files):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self._lock_file.open("w")
        except OSError as error:
            raise self._unusable(error) from None
        with lock:
            self._take(lock)
            self._run_file.unlink(missing_ok=True)
            try:
                yield lock
            finally:
                self._run_file.unlink(missing_ok=True)

    def record_run(
        self, *, url: str, started: bool, processes: list[Process], settings: dict[str, Any]
    ) -> None:
        run = {"url": url, "started": started, "processes": processes, "settings": settings}
        write_private(self._run_file, json.dumps(run, default=asdict))

    def _take(self, lock: TextIO) -> None:
        # A status check holds the lock for an instant, so one failed try proves nothing.
        for _ in range(20):
            if _try_lock(lock, fcntl.LOCK_EX):
                return
            time.sleep(0.05)
        run = self._current_run()
        raise CommandFailed(
            f"Remit is already running on {self.path}" + (f", at {run['url']}." if run else "."),
            "Stop it first, or choose another --data-dir.",
        )

    def _current_run(self) -> Any:
        try:
            with self._lock_file.open() as lock:
                # A killed supervisor leaves its record behind, but not its lock.
                if _try_lock(lock, fcntl.LOCK_SH):
                    return None
            return json.loads(self._run_file.read_text())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> CommandFailed:
        return CommandFailed(
            f"Cannot use {self.path} as a data folder: {error.strerror}.",
            "Run this as the user who owns it, or choose another --data-dir.",
        )


def _try_lock(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
