"""Which tasks a caller is offered, and in what order."""

from dataclasses import dataclass
from typing import Any

from asyncpg import Record

from remit_common.messages.governance import CLEAR_CLAIM, ClaimQuestion, Clearance, ProjectRef
from remit_common.messages.tasks import Transition
from remit_common.work import Work
from remit_tasks.backlog.lanes import READY
from remit_tasks.projects.access import joined_projects

PASSED_OVER = "failed_by = $me AND failed_at > now() - interval '5 minutes'"
# Of the project `p`. The count stops at the limit.
HAS_REVIEW_ROOM = """(p.review_limit IS NULL OR p.review_limit > (
    SELECT count(*) FROM (
        SELECT FROM tasks WHERE project_id = p.id AND awaits = 'person' LIMIT p.review_limit
    ) AS waiting
))"""
# Of the lane `l`.
SUITS_CALLER = """(
    CASE WHEN l.assignee_ids <> '{}' THEN $me = ANY (l.assignee_ids)
    ELSE l.skills = '{}' OR NOT EXISTS (
        SELECT FROM jsonb_each(l.skills) AS needed
        WHERE needed.value > coalesce($skills::jsonb -> needed.key, '0')
    ) END
)"""
IS_DENIED = """EXISTS (
    SELECT FROM jsonb_to_recordset($denials)
        AS denial (project_id text, label text, stake text, min_estimate_hours numeric)
    WHERE (denial.project_id IS NULL OR denial.project_id = l.project_id)
        AND (denial.label IS NULL OR denial.label = ANY (l.labels))
        AND (denial.stake IS NULL OR denial.stake = l.stake)
        AND (denial.min_estimate_hours IS NULL OR l.estimate_hours >= denial.min_estimate_hours)
)"""
# One number that sorts as (urgency, seq) does, for a cursor.
_PLACE = "(t.urgency * 100000000000000000 + t.seq)"


async def projects_of_caller(work: Work, project_id: str | None) -> list[Record]:
    """Where the caller may claim, with what it holds already."""
    return await work.rows(
        f"""
        SELECT p.id, p.name, p.client_id,
            (SELECT count(*) FROM tasks WHERE holder_id = $me AND slot IS NOT NULL) AS active,
            ARRAY(
                SELECT id FROM tasks WHERE claim_state = 'returned' AND holder_id = $me
                ORDER BY urgency, seq
            ) AS returned_ids
        FROM projects p
        WHERE {joined_projects(work.caller)} {"AND p.id = $project_id" if project_id else ""}
        """,
        me=work.caller.id,
        project_id=project_id,
    )


async def clear(
    work: Work, projects: list[ProjectRef], model: str | None, transitions: list[Transition]
) -> Clearance:
    model = model or (work.caller.agent.model if work.caller.agent else None)
    question = ClaimQuestion(projects=projects, model=model, transitions=transitions)
    return await work.ask(CLEAR_CLAIM, question)


def refs_of(projects: list[Record]) -> list[ProjectRef]:
    return [ProjectRef(project_id=each["id"], client_id=each["client_id"]) for each in projects]


@dataclass(frozen=True)
class Offer:
    """The SQL that finds what one caller may take, given what governance has cleared."""

    # Selects the `id` of each lane that is open to the caller.
    lanes: str
    # A condition on `t`: that it is ready in the lane `l`, and open to the caller.
    in_lane: str
    parameters: dict[str, Any]

    @classmethod
    def to(cls, work: Work, project_ids: list[str], clearance: Clearance) -> Offer:
        kind = f"l.is_narrow AND NOT {IS_DENIED}" if clearance.denials else "NOT l.is_narrow"
        lanes = f"""
            SELECT l.id FROM projects p JOIN lanes l ON l.project_id = p.id
            WHERE p.id = ANY ($project_ids) AND {SUITS_CALLER} AND {kind}
                {f"AND p.takes_agents AND {HAS_REVIEW_ROOM}" if work.caller.agent else ""}
        """
        lane_column = "narrow_lane_id" if clearance.denials else "lane_id"
        in_lane = f"t.{lane_column} = l.id AND {READY} AND ({PASSED_OVER}) IS NOT TRUE"
        if clearance.barred_tasks:
            in_lane += " AND NOT ($barred::jsonb ? t.id OR $barred ? coalesce(t.parent_id, ''))"
        parameters = {
            "project_ids": [each for each in project_ids if each not in clearance.barred_projects],
            "skills": work.caller.skills,
            "denials": clearance.denials,
            "barred": dict.fromkeys(clearance.barred_tasks, True),
        }
        return cls(lanes, in_lane, parameters)

    @property
    def first(self) -> str:
        """Locks the best task that nobody else is taking, and no other, and selects its id."""
        head = f"FROM tasks t WHERE {self.in_lane} ORDER BY t.urgency, t.seq LIMIT 1"
        return f"""
            SELECT free.id FROM (
                SELECT l.id FROM ({self.lanes}) AS l, LATERAL (SELECT t.urgency, t.seq {head}) AS t
                ORDER BY t.urgency, t.seq
            ) AS l, LATERAL (SELECT t.id {head} FOR NO KEY UPDATE SKIP LOCKED) AS free
            LIMIT 1
        """


async def available_task_ids(
    work: Work, project_id: str | None, conditions: list[str], parameters: dict[str, Any]
) -> dict[str, int]:
    """A page of the new work that discovery would offer, each with its place in the order."""
    projects = await projects_of_caller(work, project_id)
    clearance = await clear(work, refs_of(projects), None, ["claim"])
    if clearance.refusal:
        return {}
    offer = Offer.to(work, [project["id"] for project in projects], clearance)
    urgency, seq = divmod(parameters["cursor"] or 0, 10**17)
    rows = await work.rows(
        f"""
        SELECT t.id, {_PLACE} AS place FROM ({offer.lanes}) AS l, LATERAL (
            SELECT t.id, t.urgency, t.seq FROM tasks t
            WHERE {" AND ".join([offer.in_lane, *conditions])}
                AND (t.urgency, t.seq) > ($urgency::smallint, $seq::bigint)
            ORDER BY t.urgency, t.seq LIMIT $limit
        ) AS t ORDER BY place LIMIT $limit
        """,
        me=work.caller.id,
        urgency=urgency,
        seq=seq,
        **offer.parameters,
        **parameters,
    )
    return {row["id"]: row["place"] for row in rows}
