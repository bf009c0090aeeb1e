"""Decides every step of a task but its claim."""

from remit_common.http.router import Call, Router
from remit_common.messages.billing import READ_METERING, ClaimOfTask
from remit_common.messages.governance import DECIDE, Decision, Step
from remit_common.refusals import ClaimLost
from remit_common.work import Work
from remit_governance.budgets.caps import ON_SUBJECTS
from remit_governance.decisions.standing import STOPS, pause_in
from remit_governance.gate.terms import PROOF_SETTINGS_JSON, terms_for
from remit_governance.policies.in_force import POLICIES_JSON, policies_in
from remit_governance.policies.rules import Taking

router = Router("Decisions")

TRIPPED = """EXISTS (
    SELECT FROM tripped_claims WHERE task_id = $task_id AND claim_number = $claim_number
)"""
BREAKER_REASON = "A circuit breaker has ended this claim, since its cost reached a cap."

_FACTS = f"""
    SELECT {POLICIES_JSON} AS policies, {STOPS} AS stops, {TRIPPED} AS tripped,
        {PROOF_SETTINGS_JSON} AS proof_settings,
        $is_agents_submission AND NOT EXISTS (
            SELECT FROM task_spend WHERE task_id = $task_id AND metered_claim >= $claim_number
        ) AND EXISTS (SELECT FROM budgets WHERE {ON_SUBJECTS}) AS seems_unmetered
"""


@router.internal(DECIDE)
async def decide(call: Call, step: Step) -> Decision:
    caller, task = call.caller, step.task
    facts = await call.one(
        _FACTS,
        task_id=task.task_id,
        claim_number=step.claim_number,
        is_agents_submission=step.transition == "submit" and step.agent_id is not None,
        subject_ids=[step.agent_id, task.project_id, task.task_id, task.parent_id],
    )
    if caller.agent:
        if facts["tripped"]:
            raise ClaimLost(BREAKER_REASON)
        if paused := pause_in(facts["stops"], caller.organization_id, task.project_id):
            raise paused

    taking = Taking(
        transitions=[step.transition],
        actor_type=caller.type,
        agent_id=step.agent_id,
        trust=step.agent_trust,
    )
    # A policy may have been written while the work waited for its proof.
    is_automatic = step.transition == "approve" and caller.type == "system"
    submitting = (
        taking.model_copy(update={"transitions": ["submit"], "actor_type": "agent"})
        if is_automatic
        else taking
    )
    reasons = []
    for policy in policies_in(facts["policies"]):
        if policy.matches(submitting if policy.effect == "require_review" else taking, task):
            if policy.effect == "deny":
                raise policy.refusal(task_id=task.task_id)
            reasons.append(f'The policy "{policy.name}" requires a review.')
        elif step.transition == "submit" and policy.denies_automatic_approval(taking, task):
            reasons.append(f'The policy "{policy.name}" denies an automatic approval.')
    is_unmetered = facts["seems_unmetered"] and not await _is_metered_in_ledger(call, step)
    if is_unmetered:
        reasons.append("The work is unmetered: a cap applies, and no cost was reported.")
    if step.transition == "reopen":
        await _bar_again(call, task.task_id, task.parent_id)
    return Decision(
        review_reasons=reasons,
        unmetered=is_unmetered,
        proof=terms_for(step.agent_trust, facts["proof_settings"]) if step.agent_trust else None,
    )


async def _is_metered_in_ledger(call: Work, step: Step) -> bool:
    """A cost that was reported during a fault is charged by its event, which may still be due."""
    claim = ClaimOfTask(task_id=step.task.task_id, claim_number=step.claim_number)
    return (await call.ask(READ_METERING, claim)).is_metered


async def _bar_again(call: Work, *task_ids: str | None) -> None:
    """The task's event would do this too, but a claim may come before it."""
    for task_id in sorted(filter(None, task_ids)):
        await call.execute(
            "UPDATE task_spend SET finished = false WHERE task_id = $id AND finished", id=task_id
        )
