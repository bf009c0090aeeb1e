"""Picks the broker: Kafka where one is set, else Redis Streams. Each service has one topic.

A message is a JSON array of CloudEvents. Each broker's library is imported only when it is used.
"""

import asyncio
import os
import socket
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from faststream import AckPolicy
from redis.exceptions import RedisError, ResponseError

from remit_common.runtime import Runtime
from remit_common.settings import Settings

type Handler = Callable[[list[bytes]], Awaitable[None]]

CONTENT_TYPE = "application/cloudevents-batch+json"

_MESSAGES_AT_ONCE = 16
_LAG_SECONDS = 8
_LIBRARY_OPTIONS: dict[str, Any] = {"apply_types": False, "logger": None, "graceful_timeout": 2}
_SUBSCRIBER_OPTIONS: dict[str, Any] = {"ack_policy": AckPolicy.NACK_ON_ERROR, "no_reply": True}


class BrokerUnreachable(Exception):
    """Its text is the kind of fault, and holds no address or password."""


class Broker(Protocol):
    async def start(self) -> None: ...

    async def stop(self) -> None: ...

    async def publish(self, message: bytes) -> None:
        """Returns once the broker has stored it."""

    async def tend(self) -> None:
        """Upkeep, every few seconds. Raises if the broker must be connected anew."""


def topic_of(service: str) -> str:
    return f"remit.{service}"


def broker_for(runtime: Runtime, sources: Collection[str], handler: Handler) -> Broker:
    """`handler` gets the messages of the services in `sources`, shared among the replicas."""
    topics = [topic_of(source) for source in sources]
    if runtime.settings.kafka_url:
        return _Kafka(runtime.settings, runtime.service, topics, handler)
    return _RedisStreams(runtime, topics, handler)


async def lag_of(runtime: Runtime, sources: Collection[str]) -> dict[str, int]:
    """For each source's topic, how many messages this service has yet to acknowledge."""
    group, topics = topic_of(runtime.service), [topic_of(source) for source in sources]
    faults: tuple[type[Exception], ...] = (OSError, RedisError)
    try:
        async with asyncio.timeout(_LAG_SECONDS):
            if runtime.settings.kafka_url:
                from aiokafka.errors import KafkaError

                from remit_common.events import kafka

                faults = (OSError, KafkaError)
                return await kafka.lag_of(runtime.settings, group, topics)
            return {topic: await _stream_lag(runtime, group, topic) for topic in topics}
    except faults as fault:
        raise BrokerUnreachable(type(fault).__name__) from fault


async def _stream_lag(runtime: Runtime, group: str, topic: str) -> int:
    for each in await runtime.redis.xinfo_groups(topic):
        if each["name"] == group.encode():
            return int(each["pending"] + (each["lag"] or 0))
    return int(await runtime.redis.xlen(topic))


class _Kafka:
    def __init__(
        self, settings: Settings, service: str, topics: list[str], handler: Handler
    ) -> None:
        from faststream.kafka import KafkaBroker

        from remit_common.events import kafka

        self._topic = topic_of(service)
        self._create_topics = partial(kafka.create_missing_topics, settings, [self._topic, *topics])
        self._broker = KafkaBroker(
            kafka.servers_of(settings),
            security=kafka.security_of(settings),
            acks="all",
            request_timeout_ms=kafka.REQUEST_MS,
            metadata_max_age_ms=10_000,
            **_LIBRARY_OPTIONS,
        )
        if topics:
            self._broker.subscriber(
                *topics,
                group_id=topic_of(service),
                auto_offset_reset="earliest",
                batch=True,
                max_records=_MESSAGES_AT_ONCE,
                batch_timeout_ms=2000,
                fetch_max_wait_ms=2000,
                heartbeat_interval_ms=1000,
                decoder=_bodies,
                **_SUBSCRIBER_OPTIONS,
            )(handler)

    async def start(self) -> None:
        await self._create_topics()
        await self._broker.start()

    async def stop(self) -> None:
        await self._broker.stop()

    async def publish(self, message: bytes) -> None:
        await self._broker.publish(message, self._topic, headers={"content-type": CONTENT_TYPE})

    async def tend(self) -> None:
        """Kafka trims its own logs, and its client reconnects by itself."""


async def _bodies(message: Any) -> Any:
    return message.body


class _RedisStreams:
    _RECLAIM_AFTER_MS = 5000
    _KEEP_SECONDS = 60

    def __init__(self, runtime: Runtime, topics: list[str], handler: Handler) -> None:
        from faststream.redis import RedisBroker, StreamSub

        self._redis = runtime.redis
        self._topic = self._group = topic_of(runtime.service)
        self._topics = topics
        self._broker = RedisBroker(runtime.settings.redis_url, **_LIBRARY_OPTIONS)
        self._subscribers = []

        async def handle(message: bytes) -> None:
            await handler([message])

        for topic in topics:
            # One subscriber reads what is new; the other takes over what a dead replica had read.
            for min_idle_time in (None, self._RECLAIM_AFTER_MS):
                stream = StreamSub(
                    topic,
                    group=self._group,
                    consumer=f"{socket.gethostname()}-{os.getpid()}",
                    max_records=1,
                    polling_interval=3000,
                    min_idle_time=min_idle_time,
                )
                subscriber = self._broker.subscriber(
                    stream=stream, decoder=_bodies, **_SUBSCRIBER_OPTIONS
                )
                subscriber(handle)
                self._subscribers.append(subscriber)

    async def start(self) -> None:
        for topic in self._topics:
            # From the start of the stream: left to itself, a new group skips what is there.
            with suppress(ResponseError):
                await self._redis.xgroup_create(topic, self._group, id="0", mkstream=True)
        await self._broker.start()

    async def stop(self) -> None:
        await self._broker.stop()

    async def publish(self, message: bytes) -> None:
        await self._broker.publish(message, stream=self._topic)

    async def tend(self) -> None:
        """Drop what every group has handled, since a stream lives in memory."""
        if not all(subscriber.running for subscriber in self._subscribers):
            raise ConnectionError("Redis lost a consumer group")
        if not await self._redis.exists(self._topic):
            return
        keep_from_ms = int((time.time() - self._KEEP_SECONDS) * 1000)
        for group in await self._redis.xinfo_groups(self._topic):
            pending = await self._redis.xpending(self._topic, group["name"])
            oldest_needed = pending["min"] or group["last-delivered-id"]
            keep_from_ms = min(keep_from_ms, int(oldest_needed.split(b"-")[0]))
        await self._redis.xtrim(self._topic, minid=keep_from_ms, approximate=False)
