"""A client for Remit's REST API. Paths are relative to `/api/v1`."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO, Self

import httpx2

from remit.failures import CommandFailed

DEFAULT_URL = "http://127.0.0.1:8400"
# Longer than the longest wait that a call can ask for.
TIMEOUT = httpx2.Timeout(330, connect=10)
# A proxy named in the environment cannot reach this machine, and would see the token.
DIRECT_TO_LOOPBACK = {"all://127.0.0.1": None, "all://localhost": None}

Query = Mapping[str, str | int | bool | None]


class Refused(CommandFailed):
    """Remit understood the request and declined it."""

    def __init__(
        self, *, status: int, code: str, detail: str, hint: str, facts: Any = None
    ) -> None:
        super().__init__(detail, hint)
        self.status = status
        self.code = code
        # The whole refusal, with whatever fields its code adds.
        self.facts: Mapping[str, Any] = facts or {}

    def __str__(self) -> str:
        return f"Refused ({self.code}): {super().__str__()}"


class Unreachable(CommandFailed):
    """No answer came from Remit, so a write may or may not have taken effect."""


class Client:
    def __init__(self, url: str, token: str | httpx2.Auth) -> None:
        self.url = url.rstrip("/")
        self._http = httpx2.Client(
            base_url=f"{self.url}/api/v1",
            headers={"Authorization": f"Bearer {token}"} if isinstance(token, str) else None,
            auth=None if isinstance(token, str) else token,
            timeout=TIMEOUT,
            mounts=DIRECT_TO_LOOPBACK,
        )

    @classmethod
    def from_environment(cls) -> Self:
        from remit.credentials import source_from_environment

        url = os.environ.get("REMIT_URL") or DEFAULT_URL
        try:
            return cls(url, source_from_environment(url))
        except httpx2.InvalidURL as error:
            raise CommandFailed(
                f"REMIT_URL is not an address: {error}", f"Write it like {DEFAULT_URL}."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Query | None = None) -> Any:
        return self._json("GET", path, query)

    def post(
        self,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        idempotency_key: str | None = None,
    ) -> Any:
        headers = {"Idempotency-Key": idempotency_key} if idempotency_key else None
        return self._json("POST", path, query, json=body, headers=headers)

    def patch(self, path: str, body: object) -> Any:
        return self._json("PATCH", path, json=body)

    def put(self, path: str, body: object = None) -> Any:
        return self._json("PUT", path, json=body)

    def delete(self, path: str) -> Any:
        return self._json("DELETE", path)

    def send(self, method: str, path: str, body: object, *, dry_run: bool = False) -> Any:
        """In a dry run, Remit checks the request and answers as usual, but changes nothing."""
        return self._json(method, path, json=body, headers={"Dry-Run": "true"} if dry_run else None)

    def items(self, path: str, query: Query | None = None) -> Iterator[Any]:
        """Every item of a list, fetched a page at a time."""
        cursor = None
        while True:
            page = self.get(path, {**(query or {}), "cursor": cursor})
            yield from page["items"]
            if not (cursor := page["next_cursor"]):
                return

    def run_agent(self, agent: str, prompt: str) -> str:
        """Start a declared agent and wait for its answer, through any approvals."""
        run = self.post(f"/declared-agents/{agent}/runs", {"prompt": prompt})
        while not run["finished_at"]:
            time.sleep(0.5)
            run = self.get(f"/runs/{run['id']}")
        if error := run["error"]:
            raise CommandFailed(f"The run has {run['status']}. {error['detail']}", error["hint"])
        return str(run["output"])

    def upload(
        self,
        path: str,
        source: BinaryIO,
        *,
        method: str = "POST",
        query: Query | None = None,
        content_type: str = "application/octet-stream",
    ) -> Any:
        """Stream `source` as the body of a request."""
        headers = {"Content-Type": content_type}
        return self._json(method, path, query, content=source, headers=headers)

    def download(self, path: str, target: BinaryIO, query: Query | None = None) -> None:
        """Stream the body of an answer into `target`."""
        with self._request("GET", path, query) as response:
            target.writelines(response.iter_bytes())

    def lines(self, path: str, query: Query | None = None) -> Iterator[bytes]:
        """Stream an answer line by line. Only a line feed ends one, as in JSON Lines."""
        with self._request("GET", path, query) as response:
            rest = b""
            for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines

    def _json(self, method: str, path: str, query: Query | None = None, **request: Any) -> Any:
        with self._request(method, path, query, **request) as response:
            try:
                return response.json() if response.read() else None
            except ValueError:
                raise self._not_from_remit(response) from None

    @contextmanager
    def _request(
        self, method: str, path: str, query: Query | None, **request: Any
    ) -> Iterator[httpx2.Response]:
        params = {name: value for name, value in (query or {}).items() if value is not None}
        try:
            with self._http.stream(method, path, params=params or None, **request) as response:
                if not response.is_success:
                    raise self._failure(response)
                yield response
        except httpx2.TransportError as error:
            raise Unreachable(
                f"Cannot reach Remit at {self.url}: {error}",
                "Check that it is running and that REMIT_URL is its address.",
            ) from None

    def _failure(self, response: httpx2.Response) -> CommandFailed:
        response.read()
        try:
            refusal = response.json()
            code, detail, hint = refusal["code"], refusal["detail"], refusal["hint"]
        except ValueError, KeyError, TypeError:
            return self._not_from_remit(response)
        return Refused(
            status=response.status_code, code=code, detail=detail, hint=hint, facts=refusal
        )

    def _not_from_remit(self, response: httpx2.Response) -> Unreachable:
        return Unreachable(
            f"{self.url} gave an answer that is not Remit's (HTTP {response.status_code}).",
            "Check that REMIT_URL is Remit's address, and any proxy in between.",
        )
