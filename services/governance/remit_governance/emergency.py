"""The emergency stop: pauses all agents, or one project's, and takes nothing from them."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, StringConstraints

from remit_common.copies import name_of
from remit_common.http.router import Call, Router
from remit_common.messages.governance import (
    READ_STOP_VERSIONS,
    REQUIRE_UNPAUSED,
    EmergencyStopChanged,
    StopSubjects,
    StopVersions,
    Workplace,
)
from remit_common.messages.tasks import visible_project_ids
from remit_common.peers import Nothing
from remit_common.permissions import Permission
from remit_common.shapes import Input, Page, Paging
from remit_common.work import Work
from remit_governance.budgets.reach import require_reach
from remit_governance.decisions.standing import STOPS, pause_in

router = Router("Emergency stop")

_IN_FORCE = f"""
    SELECT *, nullif(subject_id, organization_id) AS project_id,
        {name_of("nullif(subject_id, emergency_stops.organization_id)")} AS project_name
    FROM emergency_stops WHERE organization_id = $organization_id AND resumed_at IS NULL
"""


class NewStop(Input):
    reason: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] = ""
    """Agents are told this."""


class EmergencyStop(BaseModel):
    # Null for the whole organisation.
    project_id: str | None
    project_name: str | None
    reason: str
    stopped_by: str
    stopped_at: datetime


@router.put("/emergency-stop", Permission.SETTINGS_MANAGE)
async def stop_all_agents(call: Call, body: NewStop) -> EmergencyStop:
    """Pause every agent. Claims are kept, and their leases stand still."""
    return await _stop(call, call.caller.organization_id, body.reason)


@router.delete("/emergency-stop", Permission.SETTINGS_MANAGE)
async def resume_all_agents(call: Call) -> None:
    """Let agents go on, except in projects that have a stop of their own."""
    await _resume(call, call.caller.organization_id)


@router.put("/projects/{project_id}/emergency-stop", Permission.PROJECTS_MANAGE)
async def stop_project_agents(call: Call, project_id: str, body: NewStop) -> EmergencyStop:
    """Pause agents' work in one project."""
    await require_reach(call, project_id, to_change=True)
    return await _stop(call, project_id, body.reason)


@router.delete("/projects/{project_id}/emergency-stop", Permission.PROJECTS_MANAGE)
async def resume_project_agents(call: Call, project_id: str) -> None:
    """Let agents go on in this project."""
    await require_reach(call, project_id, to_change=True)
    await _resume(call, project_id)


@router.get("/emergency-stops", Permission.AUTHENTICATED, only="people")
async def list_emergency_stops(
    call: Call, query: Annotated[Paging, Query()]
) -> Page[EmergencyStop]:
    """The stops in force, on the organisation and on the projects that you may see."""
    rows = await call.rows(
        f"""
        {_IN_FORCE} AND seq > coalesce($cursor::bigint, 0) AND (
            subject_id = organization_id OR $visible::text[] IS NULL OR subject_id = ANY ($visible)
        ) ORDER BY seq LIMIT $limit
        """,
        visible=await visible_project_ids(call),
        **query.window(),
    )
    return Page[EmergencyStop].of(rows, query)


@router.internal(REQUIRE_UNPAUSED)
async def require_unpaused(call: Call, place: Workplace) -> Nothing:
    stops = await call.value(f"SELECT {STOPS}")
    if paused := pause_in(stops, call.caller.organization_id, place.project_id):
        raise paused
    return Nothing()


@router.internal(READ_STOP_VERSIONS)
async def read_stop_versions(call: Call, subjects: StopSubjects) -> StopVersions:
    rows = await call.rows(
        "SELECT subject_id, version FROM emergency_stops WHERE subject_id = ANY ($ids)",
        ids=subjects.ids,
    )
    return StopVersions(by_subject={row["subject_id"]: row["version"] for row in rows})


async def _stop(call: Work, subject_id: str, reason: str) -> EmergencyStop:
    """Stopping again changes nothing: the first stop's time is the one that leases go by."""
    await call.begin()
    await call.write(
        """
        changed AS (
            INSERT INTO emergency_stops AS stop (subject_id, organization_id, reason, stopped_by)
            VALUES ($subject_id, $organization_id, $reason, $stopped_by)
            ON CONFLICT (subject_id) DO UPDATE SET version = stop.version + 1, reason = $reason,
                stopped_by = $stopped_by, stopped_at = now(), resumed_at = NULL
            WHERE stop.resumed_at IS NOT NULL RETURNING *
        )
        """,
        EmergencyStopChanged,
        subject_id=subject_id,
        reason=reason,
        stopped_by=call.caller.label,
    )
    return EmergencyStop(**await call.one(f"{_IN_FORCE} AND subject_id = $id", id=subject_id))


async def _resume(call: Work, subject_id: str) -> None:
    await call.write(
        """
        changed AS (
            UPDATE emergency_stops SET version = version + 1, resumed_at = now()
            WHERE subject_id = $subject_id AND organization_id = $organization_id
                AND resumed_at IS NULL
            RETURNING *
        )
        """,
        EmergencyStopChanged,
        subject_id=subject_id,
    )
