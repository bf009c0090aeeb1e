"""What billing tells and answers."""

from datetime import datetime

from pydantic import BaseModel

from remit_common.copies import Fact
from remit_common.events.event import Event
from remit_common.peers import Endpoint, Nothing
from remit_common.shapes import Money


class CostRecorded(Event):
    """One ledger entry: a report, the later pricing of one, or a correction."""

    event_type, owner = "cost.recorded", "billing"

    entry_id: str
    agent_id: str
    project_id: str | None
    client_id: str | None
    task_id: str | None
    parent_id: str | None
    claim_number: int | None
    model: str
    # What the entry adds to internal cost. Negative for a credit; null while it has no rate.
    cost: Money | None
    tokens: int
    # When the usage happened, which for a pricing or a correction is the original's time.
    used_at: datetime
    hold_id: str | None = None
    # The report that a pricing or a correction is about.
    amends_id: str | None = None


class Estimate(BaseModel):
    model: str
    input_tokens: int
    output_tokens: int
    task_id: str | None = None


class Quote(BaseModel):
    # The most that the calling agent can be charged for those tokens. Null if there is no rate.
    cost: Money | None


QUOTE = Endpoint("billing", "/internal/quote", Estimate, Quote)


class ClaimOfTask(BaseModel):
    task_id: str
    claim_number: int


class Metering(BaseModel):
    # A run with tokens or a cost was reported on the claim.
    is_metered: bool


READ_METERING = Endpoint("billing", "/internal/metering", ClaimOfTask, Metering)


class Claims(BaseModel):
    items: list[ClaimOfTask]


class ReportOnClaim(ClaimOfTask):
    reported_at: datetime


class LastReports(BaseModel):
    # One for each claim that has any.
    items: list[ReportOnClaim]


# Of any organisation, since the clock of leases asks.
READ_LAST_REPORTS = Endpoint("billing", "/internal/last-reports", Claims, LastReports)


class Client(Fact):
    owner, kind = "billing", "client"

    name: str


class ClientCreated(Client):
    event_type = "client.created"


class ClientChanged(Client):
    event_type = "client.changed"


class PlanNeed(BaseModel):
    # How many agents would be active once the change is made.
    active_agents: int = 0
    send_mail: bool = False


class PlanRights(BaseModel):
    # Null for no limit. Whoever counts agents checks it again under its own lock.
    max_agents: int | None


# Refuses with `payment_required` what the caller's organisation has no plan for.
CHECK_PLAN = Endpoint("billing", "/internal/check-plan", PlanNeed, PlanRights)


class Books(BaseModel):
    # Costs, hours or public prices are recorded in the organisation's currency.
    has_amounts: bool


READ_BOOKS = Endpoint("billing", "/internal/books", Nothing, Books)
