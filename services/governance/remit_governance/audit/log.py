"""Appends every service's events to their organisation's chain, a batch at a time."""

from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC
from typing import Any

import orjson
from asyncpg import Record

from remit_common.audit_chain import START, link
from remit_common.events.consumers import consumer
from remit_common.events.event import Received
from remit_common.work import Work

_PAGE_ENTRIES = 500
_FIELDS = (
    "organization_id, seq, event_id, time, type, subject_id, actor_id, actor_type, actor_name, "
    "access, data, trace_id, hash"
)

COLUMNS = _FIELDS.split(", ")

_APPEND = f"""
    WITH appended AS (
        INSERT INTO audit_log ({_FIELDS})
        SELECT organization_id, seq, event_id, time, type, subject_id, actor_id, actor_type,
            actor_name, coalesce(access, 'null'), data, trace_id, hash
        FROM json_populate_recordset(NULL::audit_log, $entries)
    )
    UPDATE audit_heads SET seq = $seq, hash = $hash WHERE organization_id = $organization_id
"""

ENTRIES = f"SELECT {_FIELDS} FROM audit_log WHERE organization_id = $organization_id"


async def search(work: Work, sql: str, /, **parameters: Any) -> list[Record]:
    """Here the best plan does depend on the values: a rare actor, a period long past.

    It takes a connection of its own, so `work` must hold none."""
    async with Work(work.runtime, work.caller) as reading:
        await reading.begin()
        await reading.execute("SET LOCAL plan_cache_mode = force_custom_plan")
        return await reading.rows(sql, **parameters)


async def pages_of(
    read: Callable[..., Awaitable[list[Record]]], query: str, *, after: int = 0, **parameters: Any
) -> AsyncIterator[list[dict[str, Any]]]:
    """The entries of `query`, oldest first."""
    page = f"{query} AND seq > $after ORDER BY seq LIMIT {_PAGE_ENTRIES}"
    while rows := await read(page, after=after, **parameters):
        yield [entry_of(row) for row in rows]
        if len(rows) < _PAGE_ENTRIES:
            return
        after = rows[-1]["seq"]


def entry_of(row: Record) -> dict[str, Any]:
    """A row of `ENTRIES`, as it was hashed."""
    return {**row, "access": orjson.loads(row["access"]), "data": orjson.loads(row["data"])}


@consumer(dict, repeatable=True)
async def append_to_audit_log(work: Work, events: list[Received[dict[str, Any]]]) -> None:
    if not work.caller.organization_id:
        return  # The operator's own events belong to no organisation's log.
    # The head's lock makes appends take turns, so the read after it misses no duplicate.
    seq, last_hash = await work.one(
        """
        INSERT INTO audit_heads AS head (organization_id, seq, hash)
        VALUES ($organization_id, 0, $start)
        ON CONFLICT (organization_id) DO UPDATE SET seq = head.seq RETURNING seq, hash
        """,
        start=START,
    )
    logged = await work.value(
        "SELECT ARRAY(SELECT event_id FROM audit_log WHERE event_id = ANY ($ids))",
        ids=[event.id for event in events],
    )
    entries = []
    for event in events:
        if event.id not in logged:
            seq += 1
            entry = _entry(event, seq)
            entry["hash"] = last_hash = link(last_hash, entry)
            entries.append(entry)
    await work.execute(_APPEND, entries=orjson.dumps(entries).decode(), seq=seq, hash=last_hash)


def _entry(event: Received[dict[str, Any]], seq: int) -> dict[str, Any]:
    return {
        "organization_id": event.organization,
        "seq": seq,
        "event_id": event.id,
        "time": event.time.astimezone(UTC),
        "type": event.type,
        "subject_id": event.subject,
        "actor_id": event.actorid,
        "actor_type": event.actortype,
        "actor_name": event.actorname,
        "access": orjson.loads(event.access) if event.access else None,
        "data": event.data,
        "trace_id": event.traceparent.split("-")[1] if event.traceparent else None,
    }
