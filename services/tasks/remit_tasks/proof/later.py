"""Proof that arrives after the submission, and the wait for it.

Each change reads the task, then the gate, then its news, and is written only if the task's
revision has not moved. So the last one written always rests on the latest news.
"""

from contextlib import suppress
from datetime import UTC, datetime

from asyncpg import Record

from remit_common.background import timer
from remit_common.copies import current
from remit_common.events.consumers import consumer
from remit_common.events.event import Event, Received
from remit_common.messages.identity import Actor
from remit_common.messages.proof import MATCH_COMMIT, CommitMatched, Mark
from remit_common.refusals import Unavailable
from remit_common.work import Work
from remit_tasks.claims.wakeups import announce_work
from remit_tasks.lifecycle.moves import AS_READ, Overtaken, retried
from remit_tasks.lifecycle.reading import read_task
from remit_tasks.lifecycle.table import ACCEPTED
from remit_tasks.proof.approving import approve_by_gate, cleared
from remit_tasks.proof.gate import failures_in
from remit_tasks.proof.needs import subtasks_too_weak
from remit_tasks.proof.record import Gate, manager_alert, news_of

_TASKS_AT_ONCE = 100


async def read_gate(work: Work, task_id: str, version: int) -> Gate | None:
    stored = await work.value(
        """
        SELECT gate FROM submissions
        WHERE task_id = $task_id AND version = $version AND organization_id = $organization_id
        """,
        task_id=task_id,
        version=version,
    )
    return Gate(**stored) if stored else None


async def revise(
    work: Work, task: Record, version: int, before: Gate, gate: Gate, *causes: Event, sets: str = ""
) -> Record:
    """Store a version's new gate and act on it. Answers the task's `id` and `status`."""
    is_latest = version == task["version"]
    is_open = is_latest and task["status"] == "in_review"
    if is_open and gate.outcome == "approve":
        gate = await _cleared_now(work, task, gate)
    events = list(causes)
    if gate != before:
        may_escalate = is_open and task["awaits"] != "person"
        events += news_of(task, version, gate, may_escalate=may_escalate)
    if is_latest and task["status"] in ACCEPTED and (mark := _new_failure(before, gate)):
        gate.marks = [*gate.marks, mark]
        predicate = f"was approved, but its proof has failed since. {mark.detail}"
        events.append(manager_alert(task, "proof_failed_after_approval", predicate))

    await work.begin()
    rows = await work.write(
        f"""
        changed AS (
            UPDATE tasks t SET revision = revision + 1 {sets}
                {", proof_failed = $proof_failed" if is_latest else ""}
                {", awaits = $awaits, spot_check = $spot_check" if is_open else ""}
            WHERE {AS_READ} AND t.organization_id = $organization_id RETURNING id, status
        ), stored AS (
            UPDATE submissions SET gate = $gate FROM changed
            WHERE task_id = changed.id AND version = $version
        )
        """,
        *events,
        task_id=task["id"],
        revision=task["revision"],
        version=version,
        gate=gate,
        proof_failed=any(failures_in(gate)),
        awaits=gate.awaits,
        spot_check=gate.spot_check,
    )
    if not rows:
        raise Overtaken
    if is_open and gate.outcome == "approve":
        return await approve_by_gate(work, task["id"], gate)
    if task["awaits"] == "person" != gate.awaits:
        announce_work(work, task["project_id"])
    return rows[0]


async def _cleared_now(work: Work, task: Record, gate: Gate) -> Gate:
    author = await current(work, Actor, task["holder_id"])
    if author.status != "active":
        return gate.with_(review_reasons=[f"Its author, {author.name}, is {author.status}."])
    if refusal := await subtasks_too_weak(work, task, gate.required):
        return gate.with_(review_reasons=[refusal.detail])
    return await cleared(work, task, gate, author.trust)


def _new_failure(before: Gate, gate: Gate) -> Mark | None:
    now = datetime.now(UTC)
    if gate.ci and gate.ci.state == "failed" and not (before.ci and before.ci.state == "failed"):
        return Mark(kind="ci_failed", at=now, detail=gate.ci.reason)
    if gate.validation and gate.validation.verdict == "fail" and not before.validation:
        detail = f"{gate.validation.validator_name} checked it and failed it."
        return Mark(kind="validation_failed", at=now, detail=detail)
    return None


@consumer(CommitMatched, repeatable=True)
async def follow_ci_results(work: Work, events: list[Received[CommitMatched]]) -> None:
    for task_id, version in {(event.data.task_id, event.data.version) for event in events}:
        await _ask_ci_again(work, task_id, version)
        await work.commit()


@retried
async def _ask_ci_again(call: Work, task_id: str, version: int) -> None:
    task = await read_task(call, task_id)
    gate = await read_gate(call, task_id, version)
    # With no gate, the submission has not committed. If it does, its own event follows.
    if gate and gate.citation:
        finding = await call.ask(MATCH_COMMIT, gate.citation)
        await revise(call, task, version, gate, gate.with_(ci=finding))


@timer(seconds=2)
async def stop_waiting_for_proof(work: Work) -> bool:
    due = await work.rows(
        f"""
        SELECT id, organization_id FROM tasks
        WHERE awaits IN ('ci', 'validation') AND proof_due_at < now()
        ORDER BY proof_due_at LIMIT {_TASKS_AT_ONCE}
        """
    )
    for task_id, organization_id in due:
        work.act_for(organization_id)
        await _time_out(work, task_id)
        await work.commit()
    return len(due) == _TASKS_AT_ONCE


@retried
async def _time_out(call: Work, task_id: str) -> None:
    task = await read_task(call, task_id)
    gate = await read_gate(call, task_id, task["version"])
    # Another replica may have got here first, and a new version may even be waiting.
    if gate and task["awaits"] not in (None, "person") and task["proof_due_at"] < datetime.now(UTC):
        finding = gate.ci
        if gate.citation:
            # A result may have come whose event has not. If nobody can say, a person decides.
            with suppress(Unavailable):
                finding = await call.ask(MATCH_COMMIT, gate.citation)
        await revise(call, task, task["version"], gate, gate.with_(ci=finding, timed_out=True))
