"""How strict mode would have fared against people's reviews, and what that says of trust."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Annotated, Self, get_args

from fastapi import Query
from pydantic import AwareDatetime, BaseModel, Field, computed_field

from remit_common.caller import Trust
from remit_common.http.router import Call, Router
from remit_common.messages.proof import Method
from remit_common.messages.tasks import Stake
from remit_common.permissions import Permission
from remit_common.refusals import Forbidden
from remit_common.shapes import Id, Input
from remit_tasks.projects.access import visible_projects
from remit_tasks.proof.tallies import tallies_within

router = Router("Proof")

_TRUSTS: tuple[Trust, ...] = get_args(Trust)
_REVIEWS_TO_RAISE = 20
_MOST_SENT_BACK_TO_RAISE = 0.05
_MISSES_TO_LOWER = 2
_MISS_RATE_TO_LOWER = 0.1
# Nothing is older, and arithmetic on the year 1 overflows.
_EPOCH = datetime.fromtimestamp(0, UTC)


class Counts(BaseModel):
    submissions: int = 0
    # Those that a person judged, at the time or later, and those that they sent back or reopened.
    reviewed: int = 0
    sent_back: int = 0
    # Of the reviewed: those that strict mode approved or would have, and how many were sent back.
    strict_approvals: int = 0
    misses: int = 0
    # Reviews that strict mode would have spared a person, and those that it did.
    reviews_saved: int = 0
    automatic_approvals: int = 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def miss_rate(self) -> float | None:
        return self.misses / self.strict_approvals if self.strict_approvals else None

    @classmethod
    def sum_of(cls, parts: Iterable[Counts]) -> Self:
        parts = list(parts)
        return cls(**{name: sum(getattr(p, name) for p in parts) for name in cls.model_fields})


class Line(Counts):
    agent_id: str
    agent_name: str | None
    # The agent's when it submitted.
    trust: Trust
    stake: Stake
    # The one that was required.
    method: Method


class Suggestion(BaseModel):
    agent_id: str
    agent_name: str | None
    trust: Trust
    suggested_trust: Trust
    reason: str


class Calibration(BaseModel):
    totals: Counts
    lines: list[Line]
    suggestions: list[Suggestion]


class Period(Input):
    since: AwareDatetime | None = Field(default=None, alias="from")
    """By default, 90 days before the end."""
    until: AwareDatetime | None = Field(default=None, alias="to")
    project_id: Id | None = None
    agent_id: Id | None = None


def _lines_of(tallies: str, conditions: list[str]) -> str:
    return f"""
        WITH lines AS (
            SELECT agent_id, trust, stake, method, sum(count) AS submissions,
                sum(count * reviewed::int) AS reviewed,
                sum(count * sent_back::int) AS sent_back,
                sum(count * (strict_approves AND reviewed)::int) AS strict_approvals,
                sum(count * (strict_approves AND sent_back)::int) AS misses,
                sum(count * (strict_approves AND reviewed AND NOT automatic)::int)
                    AS reviews_saved,
                sum(count * automatic::int) AS automatic_approvals
            FROM {tallies} AS tallies WHERE {" AND ".join(conditions) or "true"}
            GROUP BY 1, 2, 3, 4 HAVING sum(count) > 0
        )
        SELECT lines.*, fact->>'name' AS agent_name, fact->>'trust' AS trust_now
        FROM lines LEFT JOIN copies ON copies.id = agent_id
        ORDER BY agent_name, agent_id, stake, method, trust
    """


@router.get("/calibration", Permission.AUTHENTICATED, only="people")
async def get_calibration(call: Call, query: Annotated[Period, Query()]) -> Calibration:
    """By agent, stake and method: how often strict mode would have approved what a person sent
    back, and how many reviews it would have saved. Its suggestions change nothing."""
    projects = ["p.id = $project_id"] if query.project_id else []
    if not call.caller.can(Permission.AGENTS_MANAGE):
        if not call.caller.can(Permission.TASKS_READ):
            raise Forbidden("This needs the right tasks.read or agents.manage.")
        projects.append(visible_projects(call.caller))
    conditions = ["agent_id = $agent_id"] if query.agent_id else []
    if projects:
        conditions.append(
            f"project_id IN (SELECT id FROM projects p WHERE {' AND '.join(projects)})"
        )
    until = max(query.until or datetime.now(UTC), _EPOCH)
    since = max(query.since or until - timedelta(days=90), _EPOCH)
    tallies, period = tallies_within(since, query.until and until)
    rows = await call.rows(
        _lines_of(tallies, conditions), me=call.caller.id, **dict(query) | period
    )
    lines = [Line(**row) for row in rows]
    # What an agent did at another level of trust has already had its effect.
    at_present_trust = defaultdict(list)
    for row, line in zip(rows, lines, strict=True):
        if row["trust_now"] == line.trust:
            at_present_trust[line.agent_id].append(line)
    suggestions = [each for own in at_present_trust.values() for each in _suggestions(own)]
    return Calibration(totals=Counts.sum_of(lines), lines=lines, suggestions=suggestions)


def _suggestions(lines: list[Line]) -> Iterator[Suggestion]:
    counts, level = Counts.sum_of(lines), _TRUSTS.index(lines[0].trust)
    if counts.misses >= _MISSES_TO_LOWER and (counts.miss_rate or 0) > _MISS_RATE_TO_LOWER:
        level -= 1
        reason = (
            f"People sent back {counts.misses} of the {counts.strict_approvals} reviewed "
            "submissions that had enough proof."
        )
    elif (
        counts.reviewed >= _REVIEWS_TO_RAISE
        and counts.misses == 0
        and counts.sent_back <= counts.reviewed * _MOST_SENT_BACK_TO_RAISE
    ):
        level += 1
        reason = f"People accepted {counts.reviewed - counts.sent_back} of {counts.reviewed}."
    else:
        return
    if 0 <= level < len(_TRUSTS):
        yield Suggestion(**vars(lines[0]), suggested_trust=_TRUSTS[level], reason=reason)
