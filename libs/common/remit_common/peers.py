"""Calls from one service to another."""

from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson
from pydantic import BaseModel
from pydantic_core import to_json

from remit_common.caller import Caller
from remit_common.keys import Keys
from remit_common.refusals import Refusal, Unavailable
from remit_common.settings import Settings

NETWORK_FAULTS = (aiohttp.ClientError, TimeoutError)
# Shorter than the servers' keep-alive, so that no request meets a connection as it closes.
_IDLE_CONNECTION_SECONDS = 30


class Nothing(BaseModel):
    """The question or answer of an endpoint that has none."""


@dataclass(frozen=True)
class Endpoint[Question: BaseModel, Answer: BaseModel]:
    """An internal route, named and typed once for its owner and its callers."""

    service: str
    path: str
    question: type[Question]
    answer: type[Answer]


def unreachable(service: str) -> Unavailable:
    return Unavailable(f"The {service} service did not answer.")


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_CONNECTION_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "User-Agent", "Content-Type"),
        timeout=aiohttp.ClientTimeout(total=15, sock_connect=3),
        auto_decompress=False,
    )


class Peers:
    def __init__(self, settings: Settings, keys: Keys) -> None:
        self._settings = settings
        self._keys = keys
        self.session = new_session()

    async def ask[Question: BaseModel, Answer: BaseModel](
        self,
        endpoint: Endpoint[Question, Answer],
        question: Question,
        caller: Caller,
        traceparent: str | None = None,
    ) -> Answer:
        answer = await self.send(
            endpoint.service, "POST", endpoint.path, question, caller, traceparent
        )
        return endpoint.answer.model_validate_json(answer)

    async def send(
        self,
        service: str,
        method: str,
        path: str,
        body: Any,
        caller: Caller,
        traceparent: str | None = None,
    ) -> bytes:
        """The owner sees the same caller, and its refusal is raised here."""
        headers = {
            "Authorization": f"Bearer {self._keys.token_for(caller, 'internal')}",
            "Content-Type": "application/json",
        }
        if traceparent:
            headers["traceparent"] = traceparent
        url = self._settings.url_of(service) + path
        try:
            async with self.session.request(
                method, url, data=to_json(body), headers=headers
            ) as response:
                answer = await response.read()
        except NETWORK_FAULTS as fault:
            raise unreachable(service) from fault
        if response.ok:
            return answer
        if response.content_type != "application/problem+json":
            raise unreachable(service)
        raise Refusal.from_json(orjson.loads(answer))
