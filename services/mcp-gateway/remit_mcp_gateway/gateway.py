"""The parts that REST and MCP share, and the one way in which a call is passed on."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable
from functools import cache

import aiohttp
from multidict import CIMultiDict
from redis.asyncio import Redis
from starlette.types import Receive
from yarl import URL

from remit_common.caller import Caller
from remit_common.http.operation import Operation
from remit_common.keys import Keys
from remit_common.peers import NETWORK_FAULTS, Peers, unreachable
from remit_common.refusals import Unavailable
from remit_common.telemetry import current_traceparent
from remit_mcp_gateway.authentication import Authenticator
from remit_mcp_gateway.directory import Directory
from remit_mcp_gateway.rate_limits import RateLimiter
from remit_mcp_gateway.settings import GatewaySettings

_USUAL_PATIENCE_SECONDS = 30
# A call that waits for work costs little meanwhile, so there is room for more of those.
_WAITING_CALLS_FOR_EACH_OTHER = 5


class Gateway:
    def __init__(self, settings: GatewaySettings, redis: Redis) -> None:
        self.settings = settings
        self._keys = Keys(settings)
        self.peers = Peers(settings, self._keys)
        self.directory = Directory(self.peers)
        self.authenticator = Authenticator(self.peers)
        self.rate_limiter = RateLimiter(redis, settings)
        # Apart for each service, so that one that is stuck cannot crowd out the others.
        self._unanswered: Counter[tuple[str, bool]] = Counter()

    async def admit(self, caller: Caller, operation: Operation) -> None:
        await self.rate_limiter.count(caller, "upkeep" if operation.upkeep else "actions")

    async def forward(
        self,
        service: str,
        operation: Operation,
        caller: Caller | None,
        *,
        target: str,
        headers: CIMultiDict[str] | dict[str, str],
        body: bytes | AsyncIterator[bytes] | None,
        receive: Receive,
    ) -> aiohttp.ClientResponse:
        """The service's response, with its body still to be read."""
        queue = (service, operation.waits)
        self._require_room(queue)
        headers["traceparent"] = current_traceparent()
        if caller:
            headers["Authorization"] = f"Bearer {self._keys.token_for(caller, 'api')}"
        uploads = operation.max_upload_bytes is not None
        sending = self.peers.session.request(
            operation.method,
            URL(self.settings.url_of(service) + target, encoded=True),
            headers=headers,
            data=body,
            allow_redirects=False,
            timeout=_timeout_after(
                operation.patience_seconds
                if operation.waits or uploads
                else _USUAL_PATIENCE_SECONDS
            ),
        )
        self._unanswered[queue] += 1
        try:
            if operation.waits and not uploads:
                return await _unless_caller_leaves(sending, receive)
            return await sending
        except NETWORK_FAULTS as fault:
            raise unreachable(service) from fault
        finally:
            self._unanswered[queue] -= 1
            if caller and service == "identity" and operation.writes:
                self.authenticator.expect_change(caller.organization_id)

    def _require_room(self, queue: tuple[str, bool]) -> None:
        service, waits = queue
        room = self.settings.max_calls_in_flight * (_WAITING_CALLS_FOR_EACH_OTHER if waits else 1)
        if self._unanswered[queue] >= room:
            raise Unavailable(
                f"The {service} service has too many calls waiting.", retry_after_seconds=1
            )


@cache
def _timeout_after(silent_seconds: int) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(sock_connect=3, sock_read=silent_seconds)


async def _unless_caller_leaves[T](sending: Awaitable[T], receive: Receive) -> T:
    """Giving up closes the connection, which is how the service learns that nobody is waiting."""
    # The request's body has been read, so the next message can only be its disconnection.
    leaving = asyncio.ensure_future(receive())
    answering = asyncio.ensure_future(sending)
    leaving.add_done_callback(lambda _: answering.cancel())
    try:
        return await answering
    except asyncio.CancelledError:
        if leaving.done():
            raise Unavailable("The caller has gone.") from None
        raise
    finally:
        leaving.cancel()
