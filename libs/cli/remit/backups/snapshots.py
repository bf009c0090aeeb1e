"""Snapshots of all the services' databases that show the same instant.

PostgreSQL cannot share a snapshot between databases. But a change that another service can learn
of stores an event. So new events are held back in every database while the snapshots are taken,
and then no snapshot holds an effect whose cause another lacks.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import asyncpg

from remit.failures import CommandFailed
from remit_common.settings import SERVICES, Settings

type Connection = asyncpg.Connection[asyncpg.Record]

_TRIES = 60
# It changes nothing and is rolled back, but meanwhile no event gets an id. A lock on the table
# would also wait for the relay, which holds one for long while the broker is down.
_HOLD_EVENTS = "BEGIN; SET LOCAL lock_timeout = '1500ms'; ALTER SEQUENCE outbox_id_seq NO CYCLE"


@asynccontextmanager
async def snapshots_of(settings: Settings) -> AsyncIterator[dict[str, str]]:
    """Each service's snapshot, by the name that pg_dump takes. They last as long as the block."""
    async with AsyncExitStack() as stack:

        async def connect(service: str) -> Connection:
            connection: Connection = await asyncpg.connect(
                settings.database_url,
                database=settings.database_of(service),
                server_settings={"idle_in_transaction_session_timeout": "0"},
            )
            stack.callback(connection.terminate)
            return connection

        readers = [await connect(service) for service in SERVICES]
        async with _events_held([await connect(service) for service in SERVICES]):
            names = await asyncio.gather(*map(_export_snapshot, readers))
        yield dict(zip(SERVICES, names, strict=True))


async def _export_snapshot(reader: Connection) -> str:
    await reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    return str(await reader.fetchval("SELECT pg_export_snapshot()"))


@asynccontextmanager
async def _events_held(holders: list[Connection]) -> AsyncIterator[None]:
    """A long transaction, such as an import, is waited out with the others left to work."""
    for _ in range(_TRIES):
        try:
            if all(await asyncio.gather(*map(_hold_events, holders))):
                yield
                return
        finally:
            await asyncio.gather(*(holder.execute("ROLLBACK") for holder in holders))
        await asyncio.sleep(3)
    raise CommandFailed(
        "A long transaction, such as an import, kept the backup from finding a quiet instant.",
        "Try again once it has ended.",
    )


async def _hold_events(holder: Connection) -> bool:
    try:
        await holder.execute(_HOLD_EVENTS)
    except asyncpg.LockNotAvailableError, asyncpg.DeadlockDetectedError:
        return False
    return True
