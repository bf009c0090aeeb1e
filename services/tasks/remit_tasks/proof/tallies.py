"""Counts of agents' submissions by day and outcome. A trigger on `submissions` keeps them exact."""

from datetime import UTC, datetime, time, timedelta
from typing import Any

from remit_common.background import timer
from remit_common.work import Work

_ROWS_AT_ONCE = 20_000
_KEY = """
    organization_id, day, project_id, agent_id, trust, stake, method,
    automatic, strict_approves, reviewed, sent_back
"""

# For a step that confirms or reopens approved work.
NOTE_SECOND_LOOK = """
    looked_at AS (
        UPDATE submissions s SET reopened = reopened IS TRUE OR $transition = 'reopen' FROM moved
        WHERE s.task_id = moved.id AND s.version = moved.version AND $from_status <> 'cancelled'
    )
"""

# Whole days are read from the tallies, and the hours at either end from the submissions.
_WITHIN_PERIOD = """(
    SELECT * FROM (TABLE tallies UNION ALL TABLE new_tallies) AS days
    WHERE organization_id = $organization_id AND day >= $first_day AND day < $end_day
    UNION ALL
    SELECT tally.* FROM submissions s, tally_of(s, 1) AS tally
    WHERE s.organization_id = $organization_id AND (
        (submitted_at >= $since AND submitted_at < $days_start)
        OR (submitted_at >= $days_end AND submitted_at < $until)
    )
)"""


def tallies_within(since: datetime, until: datetime | None) -> tuple[str, dict[str, Any]]:
    """A subquery with the columns of `tallies`, and its parameters."""
    now = datetime.now(UTC)
    # Nothing was submitted in the future, so a period that reaches into it has all of today.
    if until is None or until > now:
        until = _midnight_before(now) + timedelta(days=2)
    since = min(since, until)
    days_start = min(_midnight_before(since) + timedelta(days=1), until)
    days_end = max(_midnight_before(until), days_start)
    instants = {"since": since, "days_start": days_start, "days_end": days_end, "until": until}
    return _WITHIN_PERIOD, instants | {"first_day": days_start.date(), "end_day": days_end.date()}


def _midnight_before(instant: datetime) -> datetime:
    return datetime.combine(instant.astimezone(UTC), time(), UTC)


@timer(seconds=5)
async def add_up_tallies(work: Work) -> bool:
    [[taken]] = await work.write(
        f"""
        taken AS (
            DELETE FROM new_tallies WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM new_tallies LIMIT {_ROWS_AT_ONCE} FOR UPDATE SKIP LOCKED
            )) RETURNING *
        ), added AS (
            INSERT INTO tallies SELECT {_KEY}, sum(count) FROM taken
            GROUP BY {_KEY} HAVING sum(count) <> 0 ORDER BY {_KEY}
            ON CONFLICT ({_KEY}) DO UPDATE SET count = tallies.count + excluded.count
        ), changed AS (SELECT count(*) FROM taken)
        """
    )
    return bool(taken == _ROWS_AT_ONCE)
