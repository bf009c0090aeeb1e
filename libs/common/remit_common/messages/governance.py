"""What governance tells and answers. It reads the agent and its limits from the caller."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, Field

from remit_common.caller import Trust
from remit_common.events.event import Event
from remit_common.messages.billing import CostRecorded
from remit_common.messages.proof import ProofTerms
from remit_common.messages.tasks import GovernedTask, HeldClaim, Stake, Transition
from remit_common.peers import Endpoint, Nothing
from remit_common.refusals import Conflict
from remit_common.shapes import Money, Omittable

BudgetScope = Literal["agent_day", "agent_month", "project", "task"]
# A refusal's `as_json()`, for the asker to raise or to give as a reason.
RefusalJson = dict[str, Any]


class Paused(Conflict):
    code, audited = "paused", True
    default_hint = "Keep your claims and your work, and try again once a person has resumed."


class BudgetLeft(BaseModel):
    scope: BudgetScope
    subject_id: str
    limit: Money
    remaining: Money
    resets_at: Omittable[datetime | None] = None


class Allowance(BaseModel):
    """Governance's part of the `limits` in an answer to an agent."""

    budgets: list[BudgetLeft] = []
    tokens_left_today: Omittable[int | None] = None


class Checkpoint(BaseModel):
    verdict: Literal["continue", "stop"]
    reason: Omittable[str | None] = None
    # Set under an emergency stop: the claim is kept, and its work can go on afterwards.
    paused: Omittable[bool | None] = None
    limits: Allowance


class ProjectRef(BaseModel):
    project_id: str
    client_id: str | None


class ClaimQuestion(BaseModel):
    projects: list[ProjectRef]
    model: str | None
    # The steps that the claim takes: `claim`, and `start` too if it starts the work.
    transitions: list[Transition]


class Denial(BaseModel):
    """A policy that denies this caller the tasks that meet all of these conditions."""

    refusal: RefusalJson
    project_id: str | None = None
    label: str | None = None
    stake: Stake | None = None
    min_estimate_hours: Decimal | None = None


class Clearance(BaseModel):
    """What the claim's query must leave out. Whatever it then finds may be claimed."""

    # Set if the caller may claim nothing at all.
    refusal: RefusalJson | None = None
    barred_projects: dict[str, RefusalJson] = {}
    # Tasks whose own cap is reached. Their subtasks are barred with them.
    barred_tasks: dict[str, RefusalJson] = {}
    denials: list[Denial] = []
    # The agent's caps, and those of the projects asked about.
    limits: Allowance = Field(default_factory=Allowance)
    # Where a claim needs a `CHECKPOINT` for its limits: the project has caps on tasks.
    projects_with_task_caps: list[str] = []
    # Where an agent's claim stands only once `HOLD_FOR_CLAIM` has succeeded.
    projects_with_claim_holds: list[str] = []
    # Null for a person.
    proof: ProofTerms | None = None


CLEAR_CLAIM = Endpoint("governance", "/internal/clear-claim", ClaimQuestion, Clearance)


class Step(BaseModel):
    transition: Transition
    task: GovernedTask
    client_id: str | None
    claim_number: int | None
    # Whose work it is, when that is an agent's. On a review this is not the caller.
    agent_id: str | None
    agent_trust: Trust | None


class Decision(BaseModel):
    # Why a person must review this submission, whatever its proof.
    review_reasons: list[str] = []
    unmetered: bool = False
    # For the step's agent, and null if it has none.
    proof: ProofTerms | None = None


# Asked before every step but a claim, a release and an expiry. A denial is raised as a refusal.
DECIDE = Endpoint("governance", "/internal/decide", Step, Decision)


class ClaimStanding(HeldClaim, ProjectRef):
    parent_id: str | None


CHECKPOINT = Endpoint("governance", "/internal/checkpoint", ClaimStanding, Checkpoint)

# Takes the hold that the project asks of each claim, once however often it is asked. If this
# refuses (`budget_exceeded`), the claim is undone with no attempt counted.
HOLD_FOR_CLAIM = Endpoint("governance", "/internal/hold-for-claim", ClaimStanding, Checkpoint)

# Idempotent: governance gets each entry by this call, and again by its event.
CHARGE = Endpoint("governance", "/internal/charge", CostRecorded, Checkpoint)


# For an agent's run that has no claim: its own caps, its token limit and the emergency stop.
CHECK_AGENT = Endpoint("governance", "/internal/check-agent", Nothing, Checkpoint)


class Workplace(BaseModel):
    project_id: str | None = None


# Refuses with `paused` while an emergency stop covers the organisation, or this project.
REQUIRE_UNPAUSED = Endpoint("governance", "/internal/require-unpaused", Workplace, Nothing)


class StopSubjects(BaseModel):
    # Projects and organisations.
    ids: list[str]


class StopVersions(BaseModel):
    # Of the last `EmergencyStopChanged`, for each subject that has had one.
    by_subject: dict[str, int]


# Of any organisation, since the clock of leases asks.
READ_STOP_VERSIONS = Endpoint("governance", "/internal/stop-versions", StopSubjects, StopVersions)


class BreakerTripped(HeldClaim, Event):
    """The claim overran a cap that has a circuit breaker, so it must end."""

    event_type, owner = "budget.breaker_tripped", "governance"

    budget_id: str


class EmergencyStopChanged(Event):
    event_type, owner = "emergency_stop.changed", "governance"

    # A project's id, or the organisation's.
    subject_id: str
    version: int
    stopped_at: datetime
    resumed_at: datetime | None
    reason: str = ""
