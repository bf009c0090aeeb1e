"""Shows what a policy would have changed, by putting the audit log's past steps to it."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

from asyncpg import Record
from pydantic import AwareDatetime, BaseModel, Field

from remit_common.copies import name_of
from remit_common.http.router import Call, Router
from remit_common.messages.tasks import TaskCreated, TaskMoved, Transition, visible_project_ids
from remit_common.permissions import Permission
from remit_common.shapes import Input
from remit_common.work import Work
from remit_governance.policies.routes import check_conditions, get_policy
from remit_governance.policies.rules import Policy, Rule, Taking

router = Router("Policies")

MAX_STEPS = 100_000
_EXAMPLES = 50
_DEFAULT_SPAN = timedelta(days=30)


class Period(Input):
    since: AwareDatetime | None = Field(default=None, alias="from")
    """The default is 30 days ago."""
    until: AwareDatetime | None = Field(default=None, alias="to")


class Draft(Rule, Period):
    pass


class ChangedStep(BaseModel):
    time: datetime
    transition: Transition
    actor_name: str
    task_id: str
    task_title: str | None = None
    project_id: str
    project_name: str | None = None


class Replay(BaseModel):
    examined: int = 0
    matched: int = 0
    # Steps that would have gone otherwise. Work that went to a person anyway is not among them.
    changed: int = 0
    tasks_changed: int = 0
    # False if the period has more steps than are examined. The latest ones were.
    complete: bool = True
    # The latest of the changed steps, in projects that the caller may see.
    examples: list[ChangedStep] = []


@router.post("/policies/replay", Permission.AGENTS_MANAGE)
async def replay_draft_policy(call: Call, body: Draft) -> Replay:
    """What a policy would have changed in past steps. Nothing is stored."""
    await check_conditions(call, body.when)
    return await _replay(call, Policy(id="", name="", effect=body.effect, when=body.when), body)


@router.post("/policies/{policy_id}/replay", Permission.AGENTS_MANAGE)
async def replay_policy(call: Call, policy_id: str, body: Period) -> Replay:
    """The same for a stored policy, enabled or not."""
    return await _replay(call, await get_policy(call, policy_id), body)


async def _replay(call: Work, policy: Policy, period: Period) -> Replay:
    visible = await visible_project_ids(call)
    replay, changed_task_ids = Replay(), set()
    approved_by_proof: set[tuple[str, int]] = set()
    # Newest first, so a submission's outcome is known by the time it comes up.
    async for row in _past_steps(call, period):
        if replay.examined == MAX_STEPS:
            replay.complete = False
            continue  # It is the last row, and the query's end frees its connection.
        replay.examined += 1
        move = TaskMoved.model_validate_json(row["data"])
        if move.to_status in ("approved", "done") and row["actor_type"] != "human":
            approved_by_proof.add((move.task_id, move.version))
        if not policy.matches(Taking.of(move, row["actor_type"]), move):
            continue
        replay.matched += 1
        if policy.effect != "require_review" or (move.task_id, move.version) in approved_by_proof:
            replay.changed += 1
            changed_task_ids.add(move.task_id)
            if len(replay.examples) < _EXAMPLES and (visible is None or move.project_id in visible):
                replay.examples.append(ChangedStep.model_validate({**dict(move), **row}))
    replay.tasks_changed = len(changed_task_ids)
    await _add_names(call, replay.examples)
    return replay


async def _past_steps(call: Work, period: Period) -> AsyncIterator[Record]:
    """One query: under a plan that sorts, a query for each page would sort the log each time."""
    batches = call.batches(
        f"""
        SELECT seq, time, actor_type, actor_name, data FROM audit_log
        WHERE organization_id = $organization_id AND type = '{TaskMoved.event_type}'
            AND time >= $since AND time < coalesce($until::timestamptz, 'infinity')
        ORDER BY seq DESC LIMIT {MAX_STEPS + 1}
        """,
        since=period.since or datetime.now(UTC) - _DEFAULT_SPAN,
        until=period.until,
    )
    async with aclosing(batches):
        async for rows in batches:
            for row in rows:
                yield row


async def _add_names(call: Work, steps: list[ChangedStep]) -> None:
    rows = await call.rows(
        f"""
        SELECT {name_of("step.project_id")}, (
            SELECT data->>'title' FROM audit_log
            WHERE organization_id = $organization_id AND subject_id = step.task_id
                AND type = '{TaskCreated.event_type}' LIMIT 1
        )
        FROM unnest($project_ids::text[], $task_ids::text[]) AS step (project_id, task_id)
        """,
        project_ids=[step.project_id for step in steps],
        task_ids=[step.task_id for step in steps],
    )
    for step, row in zip(steps, rows, strict=True):
        step.project_name, step.task_title = row
