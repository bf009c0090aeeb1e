"""Who is calling, as identity described them less than a second ago."""

from typing import Literal

from pydantic import BaseModel

from remit_common.permissions import Permission

ActorType = Literal["human", "agent", "system"]
Trust = Literal["new", "standard", "proven"]


class OperatingLimits(BaseModel, frozen=True):
    max_actions_per_minute: int = 600
    max_tokens_per_day: int | None = None
    max_concurrent_tasks: int = 5


class AgentProfile(BaseModel, frozen=True):
    owner_id: str
    trust: Trust
    model: str | None = None
    cost_profile: str | None = None
    limits: OperatingLimits = OperatingLimits()
    # The organisation's second switch: while it is off, its agents only read.
    may_write: bool


class Access(BaseModel, frozen=True):
    """The credential in use. It is recorded beside the actor, and is no secret."""

    id: str
    # Set for a connected assistant. Its name is self-declared, hence the other two.
    application: str | None = None
    client_id: str | None = None
    redirect_host: str | None = None
    # Set for a token limited to one claim: its `claim_id`, `task_id` and `project_id`.
    limited_to: dict[str, str] | None = None


class Caller(BaseModel, frozen=True):
    organization_id: str
    id: str
    type: ActorType
    name: str
    email: str = ""
    role: str = ""
    # Effective rights: role, token scopes and capabilities are already intersected.
    permissions: frozenset[Permission] = frozenset()
    skills: dict[str, int] = {}
    agent: AgentProfile | None = None
    access: Access | None = None
    # Set on a person's token when the organisation accepts approvals only from a click.
    approves_by_click_only: bool = False
    # The organisation's. Empty for the system, which reads them from its copy of the organisation.
    time_zone: str = ""
    currency: str = ""

    @classmethod
    def system(cls, organization_id: str = "") -> Caller:
        return cls(organization_id=organization_id, id="system", type="system", name="Remit")

    @property
    def label(self) -> str:
        """How a decision is signed: `Claude (lead@example.com)` when an assistant made the call."""
        if self.access and self.access.application:
            return f"{self.access.application} ({self.email})"
        return self.name

    def can(self, permission: Permission) -> bool:
        return permission in self.permissions
