"""The lines that no statement has billed, kept ready in `open_lines` and summed in `open_totals`.

Whatever changes a line marks its subject in `stale_subjects`, in the same transaction. A timer
works those lines out again, and so does a reader that comes first, so nobody sees an old figure.
"""

from remit_billing.reports.figures import summed_zone, work_done
from remit_billing.reports.scope import SUBJECT_ID, Scope, rows_by_subject
from remit_common.background import timer
from remit_common.copies import name_of
from remit_common.work import Work

_SUBJECTS_AT_ONCE = 2000
_MOST_DECIMALS = 4

# Of the lock that closing a statement and renewing lines both take.
STATEMENTS_LOCK = "hashtext('statements'), hashtext($organization_id)"
# As an array it is taken to be short, so it is hashed or looked up by index, whatever its length.
REDONE = "(SELECT unnest(ARRAY(TABLE redone)))"

_WHOLE_PROJECTS = "stale_subjects WHERE organization_id = $organization_id AND with_tasks"


def _subjects_of(projects: str) -> str:
    """Statement lines count too: the hours that one billed may have been deleted since."""
    return " UNION ".join(
        f"""
        SELECT {SUBJECT_ID} AS subject_id FROM {table}
        WHERE EXISTS (SELECT FROM {projects}) AND project_id IN (SELECT subject_id FROM {projects})
        """
        for table in ("ledger", "time_entries", "statement_lines")
    )


STALE = f"""
    SELECT subject_id FROM stale_subjects WHERE organization_id = $organization_id
    UNION {_subjects_of(_WHOLE_PROJECTS)}
"""


async def fresh_lines(work: Work, scope: Scope) -> str:
    """CTEs that define `fresh`, with the columns of `open_lines`, for the subjects in `redone`:
    all their work in the scope, less all that was billed. They also define `closings`."""
    scope.subjects = "redone"
    scope.narrow("client_id IS NOT NULL")
    return f"""
        closings AS (
            SELECT client_id, max(last_day) AS closed_until FROM statements
            WHERE organization_id = $organization_id GROUP BY 1
        ), earned AS (
            SELECT client_id, kind, coalesce(day <= closed_until, false) AS is_adjustment,
                project_id, task_id, sum(tokens) AS tokens,
                sum(hours) FILTER (WHERE human_revenue <> 0) AS hours,
                sum(agent_revenue + human_revenue) AS amount,
                min(day) AS first_day, max(day) AS last_day
            FROM {await work_done(work, scope, with_tasks=True)} AS work
            LEFT JOIN closings USING (client_id) GROUP BY 1, 2, 3, 4, 5
        ), fresh AS (
            SELECT client_id, {SUBJECT_ID} AS subject_id, kind, is_adjustment,
                project_id, coalesce({name_of("project_id")}, project_id) AS project,
                task_id, {name_of("task_id")} AS task,
                sum(tokens)::bigint AS tokens, coalesce(sum(hours), 0) AS hours,
                sum(amount) AS exact_amount,
                CASE WHEN is_adjustment THEN '-infinity' ELSE min(first_day) END AS first_day,
                CASE WHEN is_adjustment THEN '-infinity' ELSE max(last_day) END AS last_day
            FROM (
                SELECT * FROM earned WHERE amount <> 0
                UNION ALL
                SELECT client_id, kind, true, project_id, task_id,
                    -tokens, -hours, -exact_amount, NULL, NULL
                FROM {rows_by_subject("statement_lines", SUBJECT_ID, "redone")}
                JOIN statements ON statements.id = statement_id
            ) AS both_sides
            GROUP BY client_id, kind, is_adjustment, project_id, task_id HAVING sum(amount) <> 0
        )
    """


@timer(seconds=2)
async def renew_open_lines(work: Work) -> bool:
    has_more = False
    for (organization_id,) in await work.rows(
        "SELECT DISTINCT organization_id FROM stale_subjects"
    ):
        work.act_for(organization_id)
        await work.begin()
        if await work.value(f"SELECT pg_try_advisory_xact_lock({STATEMENTS_LOCK})"):
            has_more |= await _renew_some(work) == _SUBJECTS_AT_ONCE
        await work.commit()
    return has_more


async def _renew_some(work: Work) -> int:
    """How many marks it has dealt with."""
    await work.execute(
        f"""
        WITH projects AS (DELETE FROM {_WHOLE_PROJECTS} RETURNING subject_id)
        INSERT INTO stale_subjects
        SELECT $organization_id, subject_id FROM ({_subjects_of("projects")}) AS subjects
        """
    )
    # Read after that, since a change of zone marks whole projects.
    scope = Scope({"time_zone": await summed_zone(work)})
    # One statement, so that a change which it cannot see keeps its mark.
    taken: int = await work.value(
        f"""
        WITH redone AS (
            DELETE FROM stale_subjects WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM stale_subjects
                WHERE organization_id = $organization_id AND NOT with_tasks
                LIMIT {_SUBJECTS_AT_ONCE}
            )) RETURNING subject_id
        ), {await fresh_lines(work, scope)}, dropped AS (
            DELETE FROM open_lines WHERE subject_id IN {REDONE} RETURNING client_id, exact_amount
        ), added AS (
            INSERT INTO open_lines TABLE fresh
        ), summed AS (
            INSERT INTO open_totals AS totals
            SELECT client_id, decimals, sum(sign), sum(sign * round(exact_amount, decimals))
            FROM generate_series(0, {_MOST_DECIMALS}) AS decimals, (
                SELECT client_id, exact_amount, 1 AS sign FROM fresh
                UNION ALL SELECT client_id, exact_amount, -1 FROM dropped
            ) AS changes GROUP BY 1, 2
            ON CONFLICT (client_id, decimals) DO UPDATE
            SET line_count = totals.line_count + excluded.line_count,
                total = totals.total + excluded.total
        )
        SELECT count(*) FROM redone
        """,
        **scope.parameters,
    )
    return taken
