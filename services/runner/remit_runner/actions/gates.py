"""The route by which a run takes each action, and the gates on the way.

The model loop calls it through the gateway with the agent's token. So the agent's present rights,
its actions a minute and the organisation's switches apply as they do to any other agent.
"""

from typing import Annotated, Any

from fastapi import Path
from pydantic import BaseModel, ValidationError

from remit_common.events.event import Event
from remit_common.http.problems import invalid_fields_in
from remit_common.http.router import Call, Router
from remit_common.messages.approvals import (
    REQUEST_APPROVAL,
    TAKE_APPROVAL,
    ApprovalId,
    GatedAction,
)
from remit_common.messages.governance import REQUIRE_UNPAUSED, Paused, Workplace
from remit_common.permissions import ACTIONS, Permission
from remit_common.refusals import (
    Conflict,
    Forbidden,
    InvalidInput,
    LimitReached,
    NotFound,
    RateLimited,
    Refusal,
    Unavailable,
    found,
)
from remit_runner.actions import mcp
from remit_runner.actions.action import Action, ChildRun, Scope
from remit_runner.actions.ai import outcome_of_child
from remit_runner.actions.catalog import BUILT_IN, tool_name
from remit_runner.agents.store import find_agent
from remit_runner.runs.store import Step, find_run, note_sources
from remit_runner.storable import bounded

router = Router("Runs")

_MAX_REPEATS = 3
_NOT_APPROVED = {
    "rejected": "A person rejected this action.",
    "expired": "Nobody approved this action in time, so the request expired.",
    "cancelled": "The request to approve this action was withdrawn.",
}


class StepState(BaseModel):
    status: str


class ActionTaken(Event):
    event_type = "action.taken"

    run_id: str
    step: int
    action: str
    approval_id: str | None


class ActionRefused(ActionTaken):
    event_type = "action.refused"

    code: str


@router.post("/runs/{run_id}/steps/{number}", Permission.AUTHENTICATED, only="agents", waits=True)
async def take_step(
    call: Call, run_id: str, number: Annotated[int, Path(ge=1, le=10**6)]
) -> StepState:
    """Take an action that the run's model asked for. The runner calls this, and may repeat it."""
    run = await find_run(call, run_id)
    rows = await call.rows(
        """
        SELECT * FROM steps WHERE run_id = $id AND number <= $number AND kind = 'action'
        ORDER BY number DESC LIMIT $limit
        """,
        id=run.id,
        number=number,
        limit=_MAX_REPEATS + 1,
    )
    found((run.agent_id == call.caller.id and rows and rows[0]["number"] == number) or None, "step")
    step, *earlier = [Step.model_validate(dict(row)) for row in rows]
    if not step.is_open:
        return StepState(status=step.status)
    if run.status != "running" or any(each.is_open for each in earlier):
        raise Conflict("It is not this step's turn.", hint="The runner takes it when it is.")

    scope = Scope(call, await find_agent(call, run.agent_id), run, f"{run.id}/{number}")
    try:
        changes = await _attempt(scope, step, earlier)
    except Unavailable, RateLimited, Paused:
        raise
    except Refusal as refusal:
        await call.rollback()
        changes = {"status": "refused", "result": {"error": refusal.as_json()}}
    await _store(scope, step, **changes)
    return StepState(status=changes["status"])


async def _attempt(scope: Scope, step: Step, earlier: list[Step]) -> dict[str, Any]:
    work = scope.work
    if step.status == "started":
        raise Conflict(
            "Remit was interrupted during this action, and cannot tell whether it took effect.",
            hint="Find out before you try it again.",
        )
    if step.child_run_id:
        return _done(await outcome_of_child(scope, step.child_run_id), step.child_run_id)
    action = _allowed_action(scope, step.action or "")
    _refuse_loop(step, earlier)
    arguments = _parsed(action, step.arguments)
    if action.check:
        await action.check(scope, arguments)

    is_administrative = action.name.startswith("auth.")
    if is_administrative or step.approval_id or scope.agent.declaration.approval.gates(action.name):
        approved = await _approved_arguments(scope, step, action, is_administrative)
        if approved is None:
            return {"status": "awaiting_approval"}
        arguments = _parsed(action, approved)
    else:
        await work.ask(REQUIRE_UNPAUSED, Workplace(project_id=scope.run.project_id))

    if action.is_unrepeatable(arguments):
        await _store(scope, step, status="started")
        await work.commit()
    return _done(await action.perform(scope, arguments))


def _done(result: Any, child_run_id: str | None = None) -> dict[str, Any]:
    if isinstance(result, ChildRun):
        return {"status": "awaiting_agent", "child_run_id": result.id}
    return {"status": "done", "result": result, "child_run_id": child_run_id}


def _allowed_action(scope: Scope, name: str) -> Action:
    scope.agent.require_enabled()
    allowlist, caller = scope.agent.declaration.actions(), scope.work.caller
    scope.agent.require_role(caller.role)
    if name not in allowlist:
        tools = ", ".join(map(tool_name, allowlist))
        hint = f"Use these tools: {tools}." if tools else "You have no tools. Answer in text."
        if name in BUILT_IN:
            raise Forbidden(f"{name} is not among this agent's tools.", hint=hint)
        raise NotFound(f"There is no tool named {name}.", hint=hint)
    if name in ACTIONS and not caller.can(Permission(name)):
        raise Forbidden(f"The role {caller.role} lacks the right {name}.", hint="Do without it.")
    return BUILT_IN.get(name) or mcp.action_of(scope.agent, name)


def _refuse_loop(step: Step, earlier: list[Step]) -> None:
    same = [e for e in earlier if (e.action, e.arguments) == (step.action, step.arguments)]
    # A call whose result changes, as when it counts or polls, is getting somewhere.
    results = [each.result for each in same if each.status == "done"]
    if len(same) == _MAX_REPEATS and all(result == results[0] for result in results):
        raise LimitReached(
            f"You made this same call {_MAX_REPEATS} times in a row, to no new effect.",
            hint="Do something else, or give your answer.",
        )


def _parsed(action: Action, arguments: Any) -> BaseModel:
    if not isinstance(arguments, dict):
        raise InvalidInput("The arguments are not a JSON object.", hint="Call the tool again.")
    try:
        return action.arguments.model_validate(arguments)
    except ValidationError as error:
        raise invalid_fields_in(error.errors()) from None


async def _approved_arguments(
    scope: Scope, step: Step, action: Action, is_administrative: bool
) -> dict[str, Any] | None:
    """What a person approved, or None while they have not decided."""
    run = scope.run
    gated = GatedAction(
        run_id=run.id,
        step=str(step.number),
        action=action.name,
        arguments=step.arguments,
        rules=scope.agent.declaration.approval,
        administrative=is_administrative,
        project_id=run.project_id,
        task_id=run.task_id,
    )
    approval = await scope.work.ask(REQUEST_APPROVAL, gated)
    scope.approval_id = approval.id
    if approval.status == "pending":
        return None
    if approval.status != "approved":
        comment = f" They wrote: {approval.comment}" if approval.comment else ""
        raise Forbidden(
            _NOT_APPROVED[approval.status] + comment,
            hint="It was not done. Go on without it, and say so in your answer.",
        )
    approved = await scope.work.ask(TAKE_APPROVAL, ApprovalId(id=approval.id))
    scope.approved_by = approved.decided_by
    return approved.arguments


async def _store(
    scope: Scope, step: Step, *, status: str, result: Any = None, child_run_id: str | None = None
) -> None:
    work = scope.work
    approval_id = scope.approval_id or step.approval_id
    is_stored = await work.value(
        """
        UPDATE steps SET status = $status, result = $result, approval_id = $approval_id,
            child_run_id = coalesce($child_run_id, child_run_id)
        WHERE run_id = $run_id AND number = $number AND status = $last_status RETURNING true
        """,
        run_id=scope.run.id,
        number=step.number,
        last_status=step.status,
        status=status,
        result=bounded(result),
        approval_id=approval_id,
        child_run_id=child_run_id,
    )
    if not is_stored:
        # Raising undoes this try's effect, and leaves that of the one that got there first.
        raise Unavailable("Another call has just taken this step.")
    step.status = status  # type: ignore[assignment]
    await note_sources(work, scope.run, scope.sources)
    facts = {"run_id": scope.run.id, "step": step.number, "action": step.action}
    if status == "done":
        work.emit(ActionTaken(**facts, approval_id=approval_id))
    elif status == "refused":
        work.emit(ActionRefused(**facts, approval_id=approval_id, code=result["error"]["code"]))
