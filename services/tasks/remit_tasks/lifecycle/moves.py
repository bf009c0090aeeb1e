"""Every change of a task's status goes through here.

A step reads the task, checks it, asks governance, and then writes in one statement, on condition
that the task's revision is still the one that was read. So no lock is held while governance
answers, and a step that was overtaken starts again from its read.
"""

from collections.abc import Awaitable, Sequence
from functools import wraps
from typing import Any, Protocol

from asyncpg import CheckViolationError, Record, UniqueViolationError
from pydantic import BaseModel

from remit_common.events.event import Event
from remit_common.messages.governance import DECIDE, Decision, Step
from remit_common.messages.tasks import Status, TaskMoved, Transition
from remit_common.refusals import Conflict
from remit_common.work import Work
from remit_tasks.claims.wakeups import announce_work
from remit_tasks.lifecycle.claim_states import claim_after, claim_ends, too_many_tasks
from remit_tasks.lifecycle.reading import governed
from remit_tasks.lifecycle.relatives import affects_relatives, update_relatives
from remit_tasks.lifecycle.table import TABLE, out_of_order

_TRIES = 50
AS_READ = "t.id = $task_id AND t.revision = $revision"


class TaskState(BaseModel):
    id: str
    status: Status


class Moved(BaseModel):
    task: TaskState

    @classmethod
    def of(cls, row: Record) -> Moved:
        return cls(task=TaskState(id=row["id"], status=row["status"]))


class Retriable[**P, R](Protocol):
    def __call__(self, call: Work, *arguments: P.args, **keywords: P.kwargs) -> Awaitable[R]: ...


class Overtaken(Conflict):
    def __init__(self) -> None:
        super().__init__("The task kept changing while this call was handled.")


def retried[**P, R](step: Retriable[P, R]) -> Retriable[P, R]:
    """Run a step again when it is overtaken."""

    @wraps(step)
    async def run(call: Work, *arguments: P.args, **keywords: P.kwargs) -> R:
        for _ in range(_TRIES):
            try:
                return await step(call, *arguments, **keywords)
            except Overtaken:
                await call.rollback()
        raise Overtaken

    return run


def require_step(task: Record, transition: Transition) -> None:
    if transition not in TABLE[task["status"]]:
        raise out_of_order(task["status"], task["waiting_for"], transition)


async def decide(work: Work, task: Record, transition: Transition) -> Decision:
    """Refuses a step that is out of order, or that a policy denies."""
    require_step(task, transition)
    step = step_of(task, transition)
    if work.caller.agent and work.caller.id == task["holder_id"]:
        step.agent_trust = work.caller.agent.trust
    return await work.ask(DECIDE, step)


def step_of(task: Record, transition: Transition) -> Step:
    return Step(
        transition=transition,
        task=governed(task),
        client_id=task["client_id"],
        claim_number=task["claim_number"] if task["holder_id"] else None,
        agent_id=task["holder_id"] if task["holder_trust"] else None,
        agent_trust=task["holder_trust"],
    )


async def move(
    work: Work,
    task: Record,
    transition: Transition,
    *,
    to: Status | None = None,
    sets: Sequence[str] = (),
    **rest: Any,
) -> Record:
    """Take one step with a task that `reading` gave. `write_step` explains the other options."""
    require_step(task, transition)
    status: Status = task["status"]
    to = to or TABLE[status][transition][0]
    sets = [claim_after(task, transition, to, work.caller), *sets]
    if status == "in_review":
        sets.append("awaits = NULL")
    if status == "waiting" and to != "waiting":
        sets.append("waiting_for = NULL, waiting_reason = NULL")

    if has_relatives := affects_relatives(task, to):
        await work.begin()
    moved = await write_step(
        work,
        transition,
        status,
        to,
        where=AS_READ,
        sets=sets,
        task_id=task["id"],
        revision=task["revision"],
        holder_id=task["holder_id"],
        holder_trust=task["holder_trust"],
        claim_ended=claim_ends(task, transition, to),
        **rest,
    )
    if moved is None:
        raise Overtaken
    if has_relatives:
        await update_relatives(work, task, to)
    frees_a_review = status == "in_review" and task["review_limit"]
    if has_relatives or frees_a_review or to == "todo" or moved["claim_state"] == "returned":
        announce_work(work, task["project_id"])
    return moved


async def write_step(
    work: Work,
    transition: Transition,
    from_status: Status,
    to_status: Status,
    /,
    *,
    where: str,
    sets: Sequence[str],
    also: Sequence[str] = (),
    columns: Sequence[str] = (),
    events: Sequence[Event] = (),
    note: str | None = None,
    **parameters: Any,
) -> Record | None:
    """The step, its line in the task's history and its event, in one statement.

    `where` and `sets` speak of the task `t` and its project `p`. `also` are further CTEs, which
    read the task as it has become from `moved`. `columns` add to the answer, from `t` and `p`.
    """
    if to_status not in TABLE[from_status][transition]:
        raise RuntimeError(f"{transition} does not lead from {from_status} to {to_status}")
    ctes = f"""
        moved AS (
            UPDATE tasks t SET status = $to_status, revision = t.revision + 1, updated_at = now(),
                {", ".join(sets)}
            FROM projects p
            WHERE {where} AND p.id = t.project_id AND t.organization_id = $organization_id
            RETURNING t.*
        ), logged AS (
            INSERT INTO steps (task_id, revision, organization_id, transition, from_status,
                to_status, actor_id, actor_label, holder_id, version, note)
            SELECT id, revision, organization_id, $transition::text, $from_status::text,
                status, $me::text, $my_label::text, $holder_id::text, version, $note::text
            FROM moved
        ), {"".join(f"{cte}, " for cte in also)} changed AS (
            SELECT t.id, t.status, t.claim_state, t.attempts, t.organization_id, t.id AS task_id,
                t.project_id, t.parent_id, t.stake, t.labels, t.estimate_hours, t.revision,
                t.version, t.source_key, $transition AS transition, $from_status AS from_status,
                t.status AS to_status, $holder_id AS holder_id, $holder_trust::text AS holder_trust,
                CASE WHEN $holder_id IS NOT NULL THEN t.claim_number END AS claim_number,
                $claim_ended::boolean AS claim_ended {"".join(f", {each}" for each in columns)}
            FROM moved t {"JOIN projects p ON p.id = t.project_id" if columns else ""}
        )
    """
    agent = work.caller.agent
    max_slots = agent.limits.max_concurrent_tasks if agent else 0
    try:
        rows = await work.write(
            ctes,
            TaskMoved,
            *events,
            transition=transition,
            from_status=from_status,
            to_status=to_status,
            me=work.caller.id,
            my_label=work.caller.label,
            max_slots=max_slots,
            note=note,
            **parameters,
        )
    except (UniqueViolationError, CheckViolationError) as violation:
        broken = violation.as_dict().get("constraint_name")
        if broken == "tasks_slots":
            raise Overtaken from None
        if broken == "active_agent_has_slot":
            raise too_many_tasks(max_slots) from None
        raise
    return rows[0] if rows else None
