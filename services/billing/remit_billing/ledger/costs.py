"""An agent reports what a run used, and learns whether it may go on."""

from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from remit_billing.ledger.recording import Run, keep_waiting, record
from remit_billing.ledger.usage import RunUsage
from remit_billing.rates.pricing import RATE_OF_RUN
from remit_common.claim_ids import ClaimRef
from remit_common.http.operation import AGENT_TOOL
from remit_common.http.router import Call, Router
from remit_common.messages.billing import (
    QUOTE,
    READ_LAST_REPORTS,
    READ_METERING,
    ClaimOfTask,
    Claims,
    Estimate,
    LastReports,
    Metering,
    Quote,
    ReportOnClaim,
)
from remit_common.messages.governance import CHARGE, Allowance
from remit_common.permissions import Permission
from remit_common.refusals import Unavailable
from remit_common.shapes import Id, Money, Omittable
from remit_common.work import Work

router = Router("Costs")


class RunReport(RunUsage):
    hold_id: Id | None = None


class CostAnswer(BaseModel):
    # Null while the run has no price.
    cost: Money | None
    verdict: Literal["continue", "stop"]
    reason: Omittable[str | None] = None
    # Set under an emergency stop: keep the claim, and wait.
    paused: Omittable[bool | None] = None
    limits: Allowance


@router.post(
    "/claims/{claim_id}/costs", Permission.TASKS_WORK, tool=AGENT_TOOL, only="agents", upkeep=True
)
async def report_cost(call: Call, claim_id: str, body: RunReport) -> CostAnswer:
    """Report the tokens of each run, even after the claim has ended. Safe to repeat.
    On verdict `stop`, spend nothing more."""
    claim = ClaimRef.read(claim_id, call.caller.id, call.runtime.keys)
    return await _report(call, body, claim)


@router.post("/costs", Permission.AUTHENTICATED, only="agents", upkeep=True)
async def report_cost_without_task(call: Call, body: RunReport) -> CostAnswer:
    """Report a run that belongs to no task, such as a chat. It is charged to the agent alone."""
    return await _report(call, body, None)


async def _report(call: Work, report: RunReport, claim: ClaimRef | None) -> CostAnswer:
    run = Run(
        agent_id=call.caller.id,
        run_id=report.run_id,
        model=report.model,
        tokens=report.tokens(),
        cost_profile=call.caller.agent and call.caller.agent.cost_profile,
        hold_id=report.hold_id,
        task_id=claim and claim.task_id,
        claim_number=claim and claim.number,
        project_version=claim.project_version if claim else 0,
    )
    try:
        entry, cost = await record(call, run)
    except Unavailable:
        await keep_waiting(call, run)
        return _unchecked(None)
    await call.commit()
    try:
        checkpoint = await call.ask(CHARGE, entry)
    except Unavailable:
        return _unchecked(cost)
    return CostAnswer(cost=cost, **dict(checkpoint))


def _unchecked(cost: Decimal | None) -> CostAnswer:
    return CostAnswer(
        cost=cost,
        verdict="stop",
        reason="The run is recorded, but the budgets cannot be checked right now. Send the same "
        "report again in a few seconds, and spend nothing more until it answers continue.",
        limits=Allowance(),
    )


@router.internal(READ_METERING)
async def read_metering(call: Call, claim: ClaimOfTask) -> Metering:
    is_metered = await call.value(
        """
        SELECT EXISTS (
            SELECT FROM ledger WHERE organization_id = $organization_id
                AND task_id = $task_id AND claim_number = $claim_number
                AND greatest(
                    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost
                ) > 0
        ) OR EXISTS (
            SELECT FROM waiting_reports WHERE organization_id = $organization_id
                AND report->>'task_id' = $task_id AND (report->>'claim_number')::int = $claim_number
                AND report @? '$.tokens[*] ? (@ > 0)'
        )
        """,
        **dict(claim),
    )
    return Metering(is_metered=is_metered)


@router.internal(READ_LAST_REPORTS)
async def read_last_reports(call: Call, claims: Claims) -> LastReports:
    rows = await call.rows(
        """
        SELECT task_id, claim_number, max(reported_at) AS reported_at
        FROM jsonb_to_recordset($claims) AS claims (task_id text, claim_number int) JOIN (
            SELECT task_id, claim_number, recorded_at AS reported_at FROM ledger
            WHERE task_id = ANY ($task_ids) AND kind = 'report'
            UNION ALL
            SELECT report->>'task_id', (report->>'claim_number')::int,
                (report->>'used_at')::timestamptz
            FROM waiting_reports
        ) AS reports USING (task_id, claim_number) GROUP BY 1, 2
        """,
        claims=claims.items,
        task_ids=[claim.task_id for claim in claims.items],
    )
    return LastReports(items=[ReportOnClaim(**row) for row in rows])


@router.internal(QUOTE)
async def quote(call: Call, estimate: Estimate) -> Quote:
    cost = await call.value(
        f"""
        SELECT 0.001 * (
            $input_tokens * greatest(input_per_1k, cache_read_per_1k, cache_write_per_1k)
            + $output_tokens * output_per_1k
        )
        FROM (VALUES ($organization_id::text, $model::text, $cost_profile::text, now()))
            AS run (organization_id, model, cost_profile, used_at),
            LATERAL ({RATE_OF_RUN}) AS rate
        """,
        cost_profile=call.caller.agent and call.caller.agent.cost_profile,
        **dict(estimate),
    )
    return Quote(cost=cost)
