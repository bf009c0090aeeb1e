"""Runs event handlers: each effect commits before its event is acknowledged, and only once."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
import structlog
from pydantic import TypeAdapter

from remit_common.caller import Caller
from remit_common.events.event import Event, Received
from remit_common.metrics import count_events
from remit_common.refusals import Unavailable
from remit_common.runtime import Runtime
from remit_common.settings import SERVICES
from remit_common.telemetry import consumer_spans
from remit_common.work import Work

log = structlog.get_logger()

type Handler[E] = Callable[[Work, list[Received[E]]], Awaitable[None]]
RawEvent = dict[str, Any]

_OUTAGE_PAUSE_SECONDS = 1
_TRIES_BEFORE_PARKING = 3


@dataclass(frozen=True)
class Consumer:
    name: str
    handler: Handler[Any]
    sources: tuple[str, ...]
    event_types: set[str] | None
    parser: TypeAdapter[list[Received[Any]]]
    repeatable: bool


def consumer[E](
    event_class: type[E], *, repeatable: bool = False, name: str | None = None
) -> Callable[[Handler[E]], Consumer]:
    """Declare a handler. It gets one organisation's events, in batches and in any order.

    A duplicate never reaches it, unless it says it is `repeatable`, which saves a row an event.
    `dict` in place of an event class subscribes to everything.
    """
    wanted = event_class if issubclass(event_class, Event) else None

    def declare(handler: Handler[E]) -> Consumer:
        return Consumer(
            name=name or handler.__name__,
            handler=handler,
            sources=(wanted.owner,) if wanted and wanted.owner else SERVICES,
            event_types=wanted.event_types() if wanted else None,
            parser=TypeAdapter(list[Received[event_class]]),  # type: ignore[valid-type]
            repeatable=repeatable,
        )

    return declare


def sources_of(consumers: Sequence[Consumer]) -> list[str]:
    return sorted({source for consumer in consumers for source in consumer.sources})


async def deliver(runtime: Runtime, consumers: Sequence[Consumer], messages: list[bytes]) -> None:
    """Returns once every event is handled or parked."""
    events = {event["id"]: event for message in messages for event in _events_in(message)}
    for each in consumers:
        by_organization = defaultdict(list)
        for event in events.values():
            if each.event_types is None or event["type"] in each.event_types:
                by_organization[event["organization"]].append(event)
        for batch in by_organization.values():
            await _handle_or_park(runtime, each, batch)


def _events_in(message: bytes) -> list[RawEvent]:
    try:
        return [e for e in orjson.loads(message) if e["id"] and e["type"] and "organization" in e]
    except ValueError, TypeError, KeyError:
        log.error("skipped a message that is not a batch of Remit's events", size=len(message))
        return []


async def _handle_or_park(runtime: Runtime, consumer: Consumer, batch: list[RawEvent]) -> None:
    failures = 0
    while True:
        try:
            return await handle(runtime, consumer, batch)
        except Unavailable:
            await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
        except Exception as error:
            if len(batch) > 1:
                break
            failures += 1
            if failures == _TRIES_BEFORE_PARKING:
                log.exception("parked an event", consumer=consumer.name, event_id=batch[0]["id"])
                return await _park(runtime, consumer, batch[0], error)
    # Halving finds the bad event without holding up the good ones.
    middle = len(batch) // 2
    await _handle_or_park(runtime, consumer, batch[:middle])
    return await _handle_or_park(runtime, consumer, batch[middle:])


async def handle(runtime: Runtime, consumer: Consumer, batch: list[RawEvent]) -> None:
    events = consumer.parser.validate_python(batch)
    caller = Caller.system(events[0].organization)
    traceparents = [event.traceparent for event in events if event.traceparent]
    with consumer_spans(consumer.name, traceparents):
        async with Work(runtime, caller, events[0].traceparent) as work:
            if not consumer.repeatable:
                events = await _not_yet_handled(work, consumer, events)
            if events:
                await consumer.handler(work, events)
    count_events(consumer.name, len(events))


async def _not_yet_handled(
    work: Work, consumer: Consumer, events: list[Received[Any]]
) -> list[Received[Any]]:
    rows = await work.rows(
        "SELECT event_id FROM handled_events WHERE consumer = $name AND event_id = ANY ($ids)",
        name=consumer.name,
        ids=[event.id for event in events],
    )
    handled = {row["event_id"] for row in rows}
    fresh = [event for event in events if event.id not in handled]
    if fresh:
        work.companion = _HandledMark(consumer.name, [event.id for event in fresh])
    return fresh


@dataclass
class _HandledMark:
    consumer: str
    event_ids: list[str]

    async def store(self, work: Work) -> None:
        # If another replica got there first, the key refuses this and the retry finds its mark.
        await work.execute(
            "INSERT INTO handled_events (consumer, event_id) SELECT $name, unnest($ids::text[])",
            name=self.consumer,
            ids=self.event_ids,
        )


async def _park(runtime: Runtime, consumer: Consumer, event: RawEvent, error: Exception) -> None:
    async with Work(runtime, Caller.system(event["organization"])) as work:
        await work.execute(
            """
            INSERT INTO parked_events (organization_id, consumer, event_id, event, error)
            VALUES ($organization_id, $consumer, $event_id, $event, $error)
            ON CONFLICT (consumer, event_id) DO NOTHING
            """,
            consumer=consumer.name,
            event_id=event["id"],
            event=orjson.dumps(event).decode(),
            error=type(error).__name__,
        )
