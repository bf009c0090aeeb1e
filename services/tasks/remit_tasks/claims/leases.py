"""The clock of leases: it ends the claims that ran out, and stands still when agents cannot act."""

import asyncio
from datetime import timedelta

from asyncpg import Record

from remit_common.background import timer
from remit_common.events.consumers import consumer
from remit_common.events.event import Received
from remit_common.messages.billing import (
    READ_LAST_REPORTS,
    ClaimOfTask,
    Claims,
    CostRecorded,
    ReportOnClaim,
)
from remit_common.messages.governance import READ_STOP_VERSIONS, EmergencyStopChanged, StopSubjects
from remit_common.peers import NETWORK_FAULTS, unreachable
from remit_common.settings import GATEWAY
from remit_common.work import Work
from remit_tasks.claims.releasing import end_claim
from remit_tasks.claims.wakeups import announce_work
from remit_tasks.lifecycle.claim_states import DEADLINE, KEPT_FOR, LEASE_END
from remit_tasks.lifecycle.reading import TASK_COLUMNS

_TICK = timedelta(seconds=2)
_BATCH = 100
# Few enough to be read at each tick, which spares the lease an index.
_RUNNING = "t.claim_state IN ('active', 'returned') AND t.holder_trust IS NOT NULL"
_ANY_RUNNING = f"""
    SELECT (SELECT holder_id FROM tasks t WHERE {_RUNNING} ORDER BY claim_state LIMIT 1) IS NOT NULL
"""
_RAN_OUT = f"""
    FROM tasks t JOIN projects p ON p.id = t.project_id
    WHERE {_RUNNING} AND least(t.lease_expires_at, t.deadline_at) <= now() AND NOT EXISTS (
        SELECT FROM emergency_stops WHERE is_on AND subject_id IN (p.id, p.organization_id)
    )
"""


@timer(seconds=_TICK.total_seconds())
async def expire_leases(work: Work) -> bool:
    any_running = await work.value(_ANY_RUNNING)
    if any_running:
        await _require_a_way_in(work)
    # A tick that is overdue shows an outage. The lock keeps all replicas from expiring anything
    # until one of them has made up for it.
    silence = await work.value("SELECT clock_timestamp() - seen_at FROM uptime FOR UPDATE")
    await work.execute("UPDATE uptime SET seen_at = clock_timestamp()")
    if silence > 2 * _TICK:
        await _give_back(work, silence, "true")
    await work.commit()
    project_ids = await _projects_to_sweep(work) if any_running else []
    tasks = await _lock_expired(work, project_ids) if project_ids else []
    for task in tasks:
        work.act_for(task["organization_id"])
        if task["claim_state"] == "returned":
            await end_claim(work, task, "expire", "Its holder did not resume it within a day.")
        elif task["is_overlong"]:
            reason = "It was held for longer than the project allows."
            await end_claim(work, task, "expire", reason, failed=True)
        else:
            await end_claim(work, task, "expire", "Its lease ran out.", failed=True)
    return len(tasks) == _BATCH


async def _projects_to_sweep(work: Work) -> list[str]:
    """Those where a lease has run out, unless news of an emergency stop is still on its way."""
    projects = await work.rows(f"SELECT DISTINCT p.id, p.organization_id {_RAN_OUT}")
    if not projects:
        return []
    subjects = StopSubjects(ids=list({id for project in projects for id in project}))
    stops = await work.ask(READ_STOP_VERSIONS, subjects)
    unheard = await work.value(
        """
        SELECT ARRAY(
            SELECT key FROM jsonb_each($versions) LEFT JOIN emergency_stops ON subject_id = key
            WHERE coalesce(version, 0) < value::bigint
        )
        """,
        versions=stops.by_subject,
    )
    return [project["id"] for project in projects if set(project).isdisjoint(unheard)]


async def _lock_expired(work: Work, project_ids: list[str]) -> list[Record]:
    """A cost report renews a lease by its event, which may be late, so the ledger is asked."""
    due = await work.rows(
        f"""
        SELECT t.id AS task_id, t.claim_number {_RAN_OUT} AND p.id = ANY ($project_ids)
        LIMIT {_BATCH}
        """,
        project_ids=project_ids,
    )
    claims = Claims(items=[ClaimOfTask(**row) for row in due])
    await _renew_by_reports(work, (await work.ask(READ_LAST_REPORTS, claims)).items)
    return await work.rows(
        f"""
        SELECT {TASK_COLUMNS}, t.deadline_at <= now() AS is_overlong
        {_RAN_OUT} AND t.id = ANY ($task_ids) FOR NO KEY UPDATE OF t SKIP LOCKED
        """,
        task_ids=[row["task_id"] for row in due],
        me=work.caller.id,
    )


async def _require_a_way_in(work: Work) -> None:
    """No heartbeat can arrive without these two, so Remit is down while either is."""
    for service, path in ((GATEWAY, "/healthz"), ("identity", "/readyz")):
        url = work.runtime.settings.url_of(service) + path
        try:
            async with asyncio.timeout(5), work.runtime.peers.session.get(url) as response:
                await response.read()
                response.raise_for_status()
        except NETWORK_FAULTS as fault:
            raise unreachable(service) from fault


async def _give_back(work: Work, lost: timedelta, condition: str, **parameters: str) -> None:
    """Lengthen running leases by the time lost, though never beyond a whole new one."""
    lease_end = f"CASE t.claim_state WHEN 'returned' THEN now() + {KEPT_FOR} ELSE {LEASE_END} END"
    of_holders = {"lease_expires_at": lease_end, "deadline_at": DEADLINE}
    of_validators = {"validation_expires_at": LEASE_END, "validation_deadline_at": DEADLINE}
    for claims, ends in ((_RUNNING, of_holders), ("t.validator_id IS NOT NULL", of_validators)):
        sets = ", ".join(
            f"{end} = {end} + least($lost::interval, greatest({latest} - {end}, '0'))"
            for end, latest in ends.items()
        )
        await work.execute(
            f"""
            UPDATE tasks t SET {sets} FROM projects p
            WHERE p.id = t.project_id AND {claims} AND {condition}
            """,
            lost=lost,
            **parameters,
        )


@consumer(EmergencyStopChanged)
async def follow_emergency_stops(work: Work, events: list[Received[EmergencyStopChanged]]) -> None:
    for stop in (event.data for event in events):
        await work.execute(
            """
            INSERT INTO emergency_stops AS known (subject_id, organization_id, version, is_on)
            VALUES ($subject_id, $organization_id, $version, $is_on)
            ON CONFLICT (subject_id) DO UPDATE SET version = $version, is_on = $is_on
            WHERE known.version < $version
            """,
            subject_id=stop.subject_id,
            version=stop.version,
            is_on=stop.resumed_at is None,
        )
        if stop.resumed_at:
            covered = "$subject_id IN (p.id, p.organization_id)"
            lost = stop.resumed_at - stop.stopped_at
            await _give_back(work, lost, covered, subject_id=stop.subject_id)
            announce_work(work, stop.subject_id)


@consumer(CostRecorded, repeatable=True)
async def renew_on_cost(work: Work, events: list[Received[CostRecorded]]) -> None:
    reports = [
        ReportOnClaim(task_id=task_id, claim_number=number, reported_at=each.time)
        for each in events
        if (task_id := each.data.task_id)
        and (number := each.data.claim_number)
        and not each.data.amends_id
    ]
    await _renew_by_reports(work, reports)


async def _renew_by_reports(work: Work, reports: list[ReportOnClaim]) -> None:
    """A cost report is a write on its claim. A row that is locked is being written anyway."""
    if not reports:
        return
    await work.write(
        """
        renewed AS (
            SELECT t.id, lease_end
            FROM (
                SELECT task_id, number, max(at) AS at FROM unnest(
                    $task_ids::text[], $numbers::int[], $times::timestamptz[]
                ) AS each (task_id, number, at) GROUP BY task_id, number
            ) AS report
            JOIN tasks t ON t.id = report.task_id AND t.claim_number = report.number
            JOIN projects p ON p.id = t.project_id,
            LATERAL (SELECT at + make_interval(secs => p.lease_seconds)) AS new (lease_end)
            WHERE t.claim_state || '' = 'active' AND t.lease_expires_at < lease_end
            FOR NO KEY UPDATE OF t SKIP LOCKED
        ), changed AS (
            UPDATE tasks t SET lease_expires_at = renewed.lease_end
            FROM renewed WHERE t.id = renewed.id RETURNING t.id
        )
        """,
        task_ids=[each.task_id for each in reports],
        numbers=[each.claim_number for each in reports],
        times=[each.reported_at for each in reports],
    )
