"""What a service can tell `remit doctor` about itself, from where it stands."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from importlib.metadata import version
from typing import Literal

import asyncpg
from pydantic import BaseModel
from redis.asyncio import Redis
from redis.exceptions import RedisError

from remit_common.database import DATABASE_FAULTS
from remit_common.events.broker import BrokerUnreachable, lag_of
from remit_common.gauges import OUTBOX, PARKED, depth_of, outbox_age
from remit_common.http.router import Call, Router
from remit_common.ids import new_id
from remit_common.peers import Endpoint, Nothing
from remit_common.refusals import Refusal
from remit_common.work import Work

CHECK_SECONDS = 10

_LATE_SECONDS = 60
_LATE_MESSAGES = 200
# Calls between services carry a token that lasts one to two minutes.
_CLOCK_SECONDS = 20


class Finding(BaseModel, frozen=True):
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def ok(detail: str) -> Finding:
    return Finding(status="ok", detail=detail)


def warning(detail: str, fix: str) -> Finding:
    return Finding(status="warning", detail=detail, fix=fix)


def failed(detail: str, fix: str) -> Finding:
    return Finding(status="failed", detail=detail, fix=fix)


# None means that it has nothing to say, since another check names the cause.
type Check = Callable[[Work], Awaitable[Finding | None]]


class Diagnosis(BaseModel):
    version: str
    findings: dict[str, Finding]


def diagnosis_of(service: str) -> Endpoint[Nothing, Diagnosis]:
    return Endpoint(service, "/internal/diagnosis", Nothing, Diagnosis)


def diagnosis_router(service: str, sources: Sequence[str], own: dict[str, Check]) -> Router:
    router = Router("Diagnosis")
    checks: dict[str, Check] = {
        "database": _database,
        "clock": _clock,
        "redis": _redis,
        "broker": lambda work: _broker(work, sources),
        "outbox": _outbox,
        "parked events": _parked_events,
        **own,
    }

    @router.internal(diagnosis_of(service))
    async def diagnose(call: Call, question: Nothing) -> Diagnosis:
        found = await asyncio.gather(*(_run(check, call) for check in checks.values()))
        findings = {name: each for name, each in zip(checks, found, strict=True) if each}
        return Diagnosis(version=version("remit"), findings=findings)

    return router


async def _run(check: Check, call: Work) -> Finding | None:
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            return await check(Work(call.runtime, call.caller))
    except TimeoutError:
        return failed(
            f"No answer within {CHECK_SECONDS} s.", "Check its address, and any firewall between."
        )


def _after_database(check: Check) -> Check:
    async def checked(work: Work) -> Finding | None:
        found = await _database(work)
        return await check(work) if found.status == "ok" else None

    return checked


async def _database(work: Work) -> Finding:
    try:
        async with work.runtime.database.connection() as connection:
            await connection.execute("SELECT FROM outbox LIMIT 0")
            settings = ("fsync", "synchronous_commit")
            off = [name for name in settings if await connection.fetchval(f"SHOW {name}") == "off"]
    except asyncpg.InvalidCatalogNameError, asyncpg.UndefinedTableError:
        return failed("Its database has not been created.", "Run `remit migrate`.")
    except (*DATABASE_FAULTS, asyncpg.PostgresError) as fault:
        return failed(
            f"Cannot use PostgreSQL ({type(fault).__name__}).",
            "Check that it is running, and the address and password in REMIT_DATABASE_URL.",
        )
    if off:
        return warning(
            "PostgreSQL acknowledges a write before it is on disk, so a crash can lose it.",
            f"Turn on {' and '.join(off)}.",
        )
    return ok("PostgreSQL answers, and commits to disk.")


@_after_database
async def _clock(work: Work) -> Finding:
    before = time.time()
    theirs = float(await work.value("SELECT extract(epoch FROM clock_timestamp())"))
    if before - _CLOCK_SECONDS < theirs < time.time() + _CLOCK_SECONDS:
        return ok("Agrees with the database's.")
    return warning(f"{abs(theirs - before):.0f} s from the database's.", "Run NTP on both hosts.")


async def _redis(work: Work) -> Finding:
    try:
        # The services' own second of patience would blame Redis for a busy machine.
        url = work.runtime.settings.redis_url
        async with Redis.from_url(url, socket_connect_timeout=8, socket_timeout=8) as redis:
            await redis.ping()
    except (RedisError, OSError) as fault:
        return failed(
            f"Cannot use Redis ({type(fault).__name__}).",
            "Check that it is running, and the address and password in REMIT_REDIS_URL.",
        )
    return ok("Redis answers.")


async def _broker(work: Work, sources: Sequence[str]) -> Finding:
    uses_kafka = bool(work.runtime.settings.kafka_url)
    name = "Kafka" if uses_kafka else "Redis Streams"
    try:
        behind = sum((await lag_of(work.runtime, sources)).values())
    except BrokerUnreachable as fault:
        settings = "REMIT_KAFKA_URL, its password and certificate authority"
        return failed(
            f"Cannot use {name} ({fault}). Calls go on, and events wait.",
            f"Check that it is running, and {settings if uses_kafka else 'REMIT_REDIS_URL'}.",
        )
    if behind > _LATE_MESSAGES:
        return warning(
            f"{behind} messages are not yet handled.",
            "If this does not fall, read the service's log, or give it more replicas.",
        )
    return ok(f"{name} answers, and consumers keep up.")


@_after_database
async def _outbox(work: Work) -> Finding:
    if (age := await outbox_age(work)) > _LATE_SECONDS:
        return warning(
            f"{await depth_of(work, OUTBOX)} events are unpublished, the oldest for {age:.0f} s.",
            "They leave by themselves once the broker takes them. The service's log has the cause.",
        )
    return ok("Events are published promptly.")


@_after_database
async def _parked_events(work: Work) -> Finding:
    if parked := await depth_of(work, PARKED):
        return warning(
            f"{parked} could not be handled.",
            "See `remit parked list`, mend the cause, and run `remit parked replay`.",
        )
    return ok("None.")


async def object_store(work: Work) -> Finding:
    from remit_common.objects import objects_of

    key = f"doctor/{new_id('probe')}"
    try:
        objects = objects_of(work.runtime)
        await objects.put(key, b"probe")
        await objects.get(key)
        await objects.delete(key)
    except Refusal as refusal:
        return failed(
            refusal.detail, "Check REMIT_OBJECT_STORE_URL, its bucket and the AWS_* settings."
        )
    return ok("A file was written, read and deleted.")
