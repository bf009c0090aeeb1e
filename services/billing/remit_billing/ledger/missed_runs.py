"""A person records a run that its agent never reported, such as one on a provider's invoice."""

from datetime import timedelta

from remit_billing.ledger.entries import Entry, entry_of
from remit_billing.ledger.recording import Run, record
from remit_billing.ledger.usage import RunUsage
from remit_billing.reports.scope import Filters, end_of, scope_of, today_in
from remit_billing.shapes import Day, Reason
from remit_common.copies import copy_of, current
from remit_common.http.router import Call, Router
from remit_common.messages.identity import Actor
from remit_common.messages.tasks import Project, Task
from remit_common.permissions import Permission
from remit_common.refusals import InvalidInput
from remit_common.shapes import Id

router = Router("Ledger")

_SECOND = timedelta(seconds=1)


class MissedRun(RunUsage):
    agent_id: Id
    task_id: Id | None = None
    """Without it, the run is charged to the agent alone and billed to nobody."""
    day: Day
    """When it ran. It is priced by the rates that stood at the end of that day."""
    reason: Reason


@router.post("/usage", Permission.FINANCE_MANAGE, status=201)
async def record_missed_run(call: Call, body: MissedRun) -> Entry:
    """Record a run that its agent never reported. It reaches the budgets too. Safe to repeat."""
    zone = call.caller.time_zone
    if body.day > today_in(zone):
        raise InvalidInput(f"{body.day} is in the future.")
    if not (body.task_id or call.caller.can(Permission.PROJECTS_READ_ALL)):
        raise InvalidInput("Give the task_id of a task in one of your projects.")
    scope = await scope_of(call, Filters(task_id=body.task_id))
    agent = await current(call, Actor, body.agent_id)
    if agent.type != "agent":
        raise InvalidInput(f"{agent.name} is a person.", hint="Log hours: POST /time-entries.")
    # The answer names the person, whose own event may still be on its way.
    await copy_of(call, Actor, call.caller.id)
    if body.task_id:
        # The entry keeps its client for good, so the copy must be of now.
        await current(call, Project, (await copy_of(call, Task, body.task_id)).project_id)
    run = Run(
        agent_id=agent.id,
        run_id=body.run_id,
        model=body.model,
        tokens=body.tokens(),
        cost_profile=agent.cost_profile,
        hold_id=None,
        task_id=body.task_id,
        claim_number=None,
        project_version=0,
        used_at=None if body.day == today_in(zone) else end_of(body.day, zone) - _SECOND,
        reason=body.reason,
        created_by=call.caller.id,
    )
    await record(call, run)
    return await entry_of(call, scope, run.id)
