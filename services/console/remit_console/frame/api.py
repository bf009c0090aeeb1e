"""The console's only source of data: the public API, called with the person's own token."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import orjson
from starlette.responses import Response, StreamingResponse
from yarl import URL

from remit_common.http.operation import API_PREFIX
from remit_common.http.problems import PROBLEM_JSON
from remit_common.peers import NETWORK_FAULTS
from remit_common.refusals import InvalidInput, Refusal, Unauthenticated, Unavailable
from remit_common.shapes import MAX_PAGE_ITEMS
from remit_common.telemetry import current_traceparent
from remit_console.frame.causes import in_plain_words

_MOST_CHOICES = 1000
_READING = aiohttp.ClientTimeout(sock_connect=3, sock_read=15)
_WRITING = aiohttp.ClientTimeout(sock_connect=3, sock_read=600)


@dataclass(frozen=True)
class Missing:
    """Stands in for a panel's data. It is false, and `ui.panel` says why it is missing."""

    refusal: Refusal

    def __bool__(self) -> bool:
        return False


class Api:
    """Paths are under /api/v1. A query parameter that is None or empty is left out."""

    def __init__(self, session: aiohttp.ClientSession, gateway_url: str, token: str) -> None:
        self._session, self._base, self._token = session, gateway_url + API_PREFIX, token
        # Set while a form is handled, so that sending it twice acts once.
        self.form_key = ""

    async def get(self, path: str, /, **query: Any) -> Any:
        return await _json_of(await self._open("GET", path, query))

    async def panel(self, path: str, /, **query: Any) -> Any:
        """Like `get`, but a refusal or an outage costs only this answer."""
        try:
            return await self.get(path, **query)
        except Unauthenticated:
            raise
        except Refusal as refusal:
            return Missing(refusal)

    async def choices(self, path: str, /, **query: Any) -> list[Any]:
        """A list's first thousand items, for a menu. None if they cannot be had."""
        items: list[Any] = []
        cursor = None
        while len(items) < _MOST_CHOICES:
            page = await self.panel(path, **query, limit=MAX_PAGE_ITEMS, cursor=cursor)
            if not page and isinstance(page.refusal, InvalidInput):
                # No visitor typed this query, so an empty menu would only hide a fault.
                raise page.refusal
            items += page["items"] if page else []
            if not (cursor := page and page["next_cursor"]):
                break
        return items

    async def post(self, path: str, /, **body: Any) -> Any:
        return await self.send("POST", path, orjson.dumps(body))

    async def put(self, path: str, /, **body: Any) -> Any:
        return await self.send("PUT", path, orjson.dumps(body))

    async def patch(self, path: str, /, **body: Any) -> Any:
        return await self.send("PATCH", path, orjson.dumps(body))

    async def delete(self, path: str, /, **query: Any) -> Any:
        return await self.send("DELETE", path, b"", **query)

    async def send(
        self, method: str, path: str, body: bytes, kind: str = "application/json", /, **query: Any
    ) -> Any:
        # The content is part of the key: a corrected form is a new request, not a conflict.
        key = hashlib.sha256(f"{self.form_key} {method} {path} {query} ".encode())
        key.update(body)
        headers = {"Content-Type": kind, "Idempotency-Key": key.hexdigest()}
        return await _json_of(await self._open(method, path, query, body, headers))

    async def download(self, path: str, /, **query: Any) -> Response:
        """Streams a file through. Whatever it holds, the browser saves it and never shows it."""
        answer = await self._open("GET", path, query, timeout=_WRITING)
        _, _, naming = answer.headers.get("Content-Disposition", "").partition(";")

        async def chunks() -> AsyncIterator[bytes]:
            async with answer:
                async for chunk in answer.content.iter_any():
                    yield chunk

        headers = {"Content-Disposition": f"attachment;{naming}"}
        return StreamingResponse(chunks(), headers=headers, media_type="application/octet-stream")

    async def _open(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        body: bytes | None = None,
        headers: dict[str, str] | None = None,
        timeout: aiohttp.ClientTimeout | None = None,  # noqa: ASYNC109
    ) -> aiohttp.ClientResponse:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        url = URL(f"{self._base}{quote(path)}?{urlencode(given, doseq=True)}", encoded=True)
        own = {"Authorization": f"Bearer {self._token}", "traceparent": current_traceparent()}
        with suppress(*NETWORK_FAULTS):
            answer = await self._session.request(
                method,
                url,
                data=body or None,
                headers=own | (headers or {}),
                allow_redirects=False,
                timeout=timeout or (_READING if method == "GET" else _WRITING),
            )
            if answer.ok:
                return answer
            problem = await answer.read()
            if answer.content_type == PROBLEM_JSON:
                raise in_plain_words(Refusal.from_json(orjson.loads(problem)))
        raise _no_answer()


async def _json_of(answer: aiohttp.ClientResponse) -> Any:
    try:
        content = await answer.read()
    except NETWORK_FAULTS as fault:
        raise _no_answer() from fault
    return orjson.loads(content) if content else None


def _no_answer() -> Unavailable:
    return Unavailable("Remit did not answer in time.")
