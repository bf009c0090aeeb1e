"""The connection pool, named parameters, and what PostgreSQL's failures mean to a caller."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import asyncpg
import orjson
import structlog
from pydantic_core import to_json

from remit_common.refusals import InvalidInput, Refusal, Unavailable
from remit_common.settings import Settings

type Connection = asyncpg.pool.PoolConnectionProxy[asyncpg.Record]

log = structlog.get_logger()

_ACQUIRE_SECONDS = 10
_AT_HAND_SECONDS = 0.2
_PARAMETER = re.compile(r"\$([a-z_]\w*)")
_WRITES_OR_LOCKS = re.compile(r"\b(INSERT|UPDATE|DELETE|MERGE|FOR (KEY )?SHARE|pg_\w*xact_lock)")
_PASSING_FAULTS = (
    OSError,
    asyncpg.InterfaceError,
    # From a connection that the server has said goodbye on, and not yet closed.
    asyncpg.InternalClientError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.TransactionRollbackError,
    asyncpg.LockNotAvailableError,
)
_UNSTORABLE = (asyncpg.DataError, asyncpg.ProgramLimitExceededError)
DATABASE_FAULTS = (*_PASSING_FAULTS, *_UNSTORABLE)


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    parameter_names: tuple[str, ...]
    needs_transaction: bool


@lru_cache(maxsize=4096)
def statement_of(sql: str) -> Statement:
    """Number the `$name` parameters. SQL keywords are expected in upper case."""
    names = tuple(dict.fromkeys(_PARAMETER.findall(sql)))
    text = _PARAMETER.sub(lambda parameter: f"${names.index(parameter[1]) + 1}", sql)
    return Statement(text, names, bool(_WRITES_OR_LOCKS.search(sql)))


def refusal_for(fault: Exception) -> Refusal:
    log.warning("database fault", kind=type(fault).__name__, message=str(fault)[:200])
    if isinstance(fault, _UNSTORABLE):
        return InvalidInput("A value is out of range, or holds a character that cannot be stored.")
    return Unavailable("The database is busy or unreachable.")


class Database:
    def __init__(self, settings: Settings, service: str) -> None:
        self.pool = asyncpg.create_pool(
            settings.database_url,
            database=settings.database_of(service),
            min_size=0,
            max_size=settings.database_connections,
            statement_cache_size=500,
            max_cached_statement_lifetime=0,
            init=_speak_json,
            reset=_keep_session,
            server_settings={
                "application_name": f"remit {service}",
                "timezone": "UTC",
                "jit": "off",
                "plan_cache_mode": settings.plan_cache_mode,
                "lock_timeout": "15s",
                "statement_timeout": "5min",
            },
        )

        # Passing through the pool costs as much as a short statement, so a connection that was
        # just used stays at hand for a moment.
        self._at_hand: list[Connection] = []
        self._returning: asyncio.Task[None] | None = None
        # The pool lets a newcomer overtake, so in a crowd some callers would wait until refused.
        self._turns = asyncio.Semaphore(settings.database_connections)

    async def acquire(self) -> Connection:
        async with asyncio.timeout(_ACQUIRE_SECONDS if self._turns.locked() else None):
            await self._turns.acquire()
        try:
            while self._at_hand:
                if _is_fit(connection := self._at_hand.pop()):
                    return connection
                await self._return(connection)
            return await self.pool.acquire(timeout=_ACQUIRE_SECONDS)
        except BaseException:
            self._turns.release()
            raise

    async def release(self, connection: Connection, *, is_idle: bool = False) -> None:
        """`is_idle` says that its last statement ran to its end."""
        try:
            if not is_idle:
                await self._return(connection)
                return
            self._at_hand.append(connection)
            if self._returning is None:
                self._returning = asyncio.create_task(self._return_all_soon())
        finally:
            self._turns.release()

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Connection]:
        connection = await self.acquire()
        try:
            yield connection
        finally:
            await self.release(connection)

    async def _return_all_soon(self) -> None:
        await asyncio.sleep(_AT_HAND_SECONDS)
        unused, self._at_hand, self._returning = self._at_hand, [], None
        for connection in unused:
            await self._return(connection)

    async def _return(self, connection: Connection) -> None:
        # If this fails the pool has dropped it, and what was committed on it stands.
        with suppress(*_PASSING_FAULTS):
            await self.pool.release(connection)


def _is_fit(connection: Connection) -> bool:
    try:
        return not connection.is_closed()
    except asyncpg.InterfaceError:
        return False  # The server closed it, and the pool has taken it back.


async def _speak_json(connection: Any) -> None:
    # In the binary format, jsonb is a version byte and then the text.
    await connection.set_type_codec(
        "jsonb",
        schema="pg_catalog",
        format="binary",
        encoder=lambda value: b"\x01" + to_json(value),
        decoder=lambda data: orjson.loads(data[1:]),
    )


async def _keep_session(connection: Any) -> None:
    """Remit sets no session state, so the pool's resetting query would be a wasted round trip."""
