"""Where a client's token comes from. A renewing source is an `httpx2.Auth`, for REST or MCP."""

import asyncio
import fcntl
import json
import os
import re
import secrets
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import httpx2

from remit.client import DIRECT_TO_LOOPBACK, Refused, Unreachable
from remit.failures import CommandFailed
from remit.local.folders import write_private
from remit.text_files import unicode_text

SOURCES = ("REMIT_TOKEN", "REMIT_CREDENTIAL_FILE", "REMIT_WORKLOAD_TOKEN_FILE")

_RENEW_EARLY_SECONDS = 120
# All tries end within the minute for which Remit repeats a lost answer.
_TRIES, _TRY_SECONDS = 4, 10


@dataclass(frozen=True)
class _Held:
    access_token: str = ""
    renew_at: float = 0
    refresh_token: str = ""
    # Of a renewal that was begun, and whose answer is not saved yet.
    idempotency_key: str = ""

    def is_usable(self, rejected: str | None) -> bool:
        return time.time() < self.renew_at and self.access_token != rejected


class TokenSource(httpx2.Auth, ABC):
    def __init__(self, url: str, path: Path | str) -> None:
        self._url = url.rstrip("/")
        self._path = Path(path).expanduser().resolve()
        self._held = _Held()
        self._lock = threading.Lock()

    def token(self, *, rejected: str | None = None) -> str:
        """One that is good for two minutes at least."""
        with self._lock:
            if not self._held.is_usable(rejected):
                try:
                    self._held = self._renew(rejected)
                except OSError as error:
                    raise CommandFailed(
                        f"Cannot use {error.filename or self._path}: {error.strerror}.",
                        "It must exist. A credential file is replaced at each renewal, so its "
                        "folder must be writable.",
                    ) from None
            return self._held.access_token

    @abstractmethod
    def _renew(self, rejected: str | None) -> _Held: ...

    def sync_auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        token = self.token()
        if _needs_another((yield _bearing(request, token))):
            yield _bearing(request, self.token(rejected=token))

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        token = await asyncio.to_thread(self.token)
        if _needs_another((yield _bearing(request, token))):
            yield _bearing(request, await asyncio.to_thread(self.token, rejected=token))

    def _ask(self, form: dict[str, str], headers: dict[str, str] | None = None) -> _Held:
        asked_at, answer = time.time(), self._answer_to(form, headers)
        if "error" in answer:
            raise Refused(
                status=401,
                code="unauthenticated",
                detail=f"Remit gave no token for {self._path}. {answer.get('error_description')}",
                hint="Ask the agent's owner to check its status and its credentials.",
            )
        return _Held(
            access_token=answer["access_token"],
            renew_at=asked_at + answer["expires_in"] - _RENEW_EARLY_SECONDS,
            refresh_token=answer.get("refresh_token", ""),
        )

    def _answer_to(self, form: dict[str, str], headers: dict[str, str] | None) -> Any:
        with httpx2.Client(timeout=_TRY_SECONDS, mounts=DIRECT_TO_LOOPBACK) as http:
            for attempt in range(_TRIES):
                time.sleep(attempt / 2)
                try:
                    response = http.post(f"{self._url}/oauth/token", data=form, headers=headers)
                    if response.status_code in (200, 400):
                        return response.json()
                    cause = f"HTTP {response.status_code}"
                except (httpx2.TransportError, ValueError) as error:
                    cause = str(error)
        raise Unreachable(
            f"Cannot get a token from {self._url}: {cause}",
            "Check that Remit is running and that REMIT_URL is its address.",
        )


def _bearing(request: httpx2.Request, token: str) -> httpx2.Request:
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _needs_another(response: httpx2.Response) -> bool:
    """A body that was streamed cannot be sent again."""
    return response.status_code == 401 and isinstance(response.request.stream, httpx2.ByteStream)


class MachineCredential(TokenSource):
    """A rotating credential in a file, which any number of processes on one machine may share."""

    def _renew(self, rejected: str | None) -> _Held:
        with Path(f"{self._path}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            held = self._read()
            if held.is_usable(rejected):
                return held
            # Saved first: after a crash the same key gets the same answer, and a file that cannot
            # be replaced is found out before its credential is spent.
            held = replace(held, idempotency_key=held.idempotency_key or secrets.token_hex(16))
            self._save(held)
            held = self._ask(
                {"grant_type": "refresh_token", "refresh_token": held.refresh_token},
                {"Idempotency-Key": held.idempotency_key},
            )
            self._save(held)
            return held

    def _read(self) -> _Held:
        """Its own state, or any text that holds one credential, as a person first saved it."""
        text = _text_of(self._path)
        try:
            return _Held(**json.loads(text))
        except ValueError, TypeError:
            found = set(re.findall(r"remit_rt_[0-9a-f]{64}", text))
        if len(found) != 1:
            raise CommandFailed(
                f"{self._path} holds {len(found)} machine credentials, and must hold one.",
                "Save in it the refresh_token that POST /agents/{id}/credentials answered.",
            )
        return _Held(refresh_token=found.pop())

    def _save(self, held: _Held) -> None:
        write_private(self._path, json.dumps(asdict(held)))


class WorkloadToken(TokenSource):
    """A platform's own token in a file, read again at each renewal since platforms rotate it."""

    def __init__(self, url: str, path: Path | str, *, agent_id: str = "") -> None:
        super().__init__(url, path)
        # Kubernetes rotates a token by turning a link, so the link is what must be kept.
        self._path = Path(path).expanduser().absolute()
        self._agent_id = agent_id

    def _renew(self, rejected: str | None) -> _Held:
        return self._ask(
            {
                "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
                "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
                "subject_token": _text_of(self._path).strip(),
                "client_id": self._agent_id,
            }
        )


def _text_of(path: Path) -> str:
    try:
        return unicode_text(path.read_bytes())
    except UnicodeDecodeError:
        raise CommandFailed(f"{path} is not Unicode text.", "Save it as UTF-8.") from None


def source_from_environment(url: str) -> str | TokenSource:
    """A fixed token, or a source that renews itself."""
    given = {name: value for name in SOURCES if (value := os.environ.get(name, "").strip())}
    if len(given) > 1:
        raise CommandFailed(f"{' and '.join(given)} are set together.", "Keep one of them.")
    if path := given.get("REMIT_CREDENTIAL_FILE"):
        return MachineCredential(url, path)
    if path := given.get("REMIT_WORKLOAD_TOKEN_FILE"):
        return WorkloadToken(url, path, agent_id=os.environ.get("REMIT_AGENT_ID", "").strip())
    token = given.get("REMIT_TOKEN", "")
    if not (token and token.isascii() and token.isprintable()):
        raise CommandFailed(
            "REMIT_TOKEN does not hold a token.",
            "Set it to an API token. For a local stack, `remit admin-token` prints one.",
        )
    return token
