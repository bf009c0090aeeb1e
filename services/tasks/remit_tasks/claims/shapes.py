from typing import Any, Literal

from asyncpg import Record
from pydantic import BaseModel, Field

from remit_common.messages.governance import Allowance
from remit_common.shapes import Id, Input, Name, Omittable
from remit_tasks.lifecycle.moves import TaskState

MAX_WAIT_SECONDS = 50

# Of the task `t` and its project `p`, for `Limits.of`.
LEASE_COLUMNS = """
    ceil(extract(epoch FROM least(t.lease_expires_at, t.deadline_at) - now()))::int
        AS lease_seconds_left,
    greatest(p.max_attempts - t.attempts, 1) AS attempts_left
"""


class ClaimRequest(Input):
    task_id: Id | None = None
    project_id: Id | None = None
    model: Name | None = None
    start: bool = False
    wait_seconds: float = Field(default=0, ge=0, le=MAX_WAIT_SECONDS)
    kind: Literal["work", "validation"] = "work"


class Limits(Allowance):
    # Null when no lease runs.
    lease_seconds_left: int | None
    # The one under way included.
    attempts_left: int

    @classmethod
    def of(cls, row: Record, allowance: Allowance) -> Limits:
        return cls(
            lease_seconds_left=row["lease_seconds_left"],
            attempts_left=row["attempts_left"],
            **vars(allowance),
        )


class ClaimAnswer(BaseModel):
    claim_id: Omittable[str | None] = None
    task: TaskState | None = None
    reason: Omittable[str | None] = None
    context: Omittable[dict[str, Any] | None] = None
    limits: Omittable[Limits | None] = None


class Pulse(BaseModel):
    verdict: Literal["continue", "stop"]
    reason: Omittable[str | None] = None
    # Set under an emergency stop: keep the claim, and wait.
    paused: Omittable[bool | None] = None
    task: TaskState
    limits: Limits
