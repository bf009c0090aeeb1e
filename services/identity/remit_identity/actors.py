"""What people and agents share: one table, and the facts that other services copy."""

from typing import Any, Literal

from asyncpg import Record

from remit_common.copies import FactId
from remit_common.http.problems import invalid_fields
from remit_common.http.router import Call, Router
from remit_common.messages.identity import FIND_ACTORS, Actor, ActorFilter, Actors
from remit_common.refusals import found
from remit_common.work import Work
from remit_identity.roles.rights import ROLE_PERMISSIONS, Row, rights_of

router = Router("Actors")


COLUMNS = f"""actors.*, {ROLE_PERMISSIONS},
    (SELECT name FROM actors AS owner WHERE owner.id = actors.owner_id) AS owner_name"""
IN_ORGANIZATION = f"SELECT {COLUMNS} FROM actors WHERE organization_id = $organization_id"


def described(actor: Row) -> dict[str, Any]:
    return {
        **actor,
        "permissions": sorted(rights_of(actor)),
        "active": actor["status"] == "active",
    }


def fact_of[A: Actor](actor: Row, fact_class: type[A]) -> A:
    return fact_class.model_validate(described(actor))


async def actor_with_id(work: Work, id: str, type: Literal["human", "agent"]) -> Record:
    row = await work.row(f"{IN_ORGANIZATION} AND id = $id AND type = $type", id=id, type=type)
    return found(row, "agent" if type == "agent" else "person")


async def require_active_person(work: Work, id: str, field: str) -> None:
    row = found(await work.row(f"{IN_ORGANIZATION} AND id = $id", id=id), f"person ({field})")
    if row["type"] != "human" or row["status"] != "active":
        raise invalid_fields({field: "Must be an active person"})


async def lock_organization(work: Work) -> Record:
    """Changes to people, agents and roles take turns, so what one has checked stays true."""
    return await work.one(
        "SELECT * FROM organizations WHERE id = $organization_id FOR NO KEY UPDATE"
    )


async def save_actor(work: Work, id: str, changes: dict[str, Any]) -> Record:
    """The keys of `changes` are column names, and never come from a caller."""
    assignments = "".join(f"{column} = ${column}, " for column in sorted(changes))
    return await work.one(
        f"""
        UPDATE actors SET {assignments} version = version + 1
        WHERE organization_id = $organization_id AND id = $id RETURNING {COLUMNS}
        """,
        id=id,
        **changes,
    )


def differences(actor: Row, wanted: dict[str, Any]) -> dict[str, Any]:
    return {column: value for column, value in wanted.items() if actor[column] != value}


@router.internal(Actor.lookup())
async def look_up_actor(call: Call, question: FactId) -> Actor:
    row = await call.row(f"{IN_ORGANIZATION} AND id = $id", id=question.id)
    return fact_of(found(row, "person or agent"), Actor)


@router.internal(FIND_ACTORS)
async def find_actors(call: Call, question: ActorFilter) -> Actors:
    conditions = {
        "id = ANY($ids)": question.ids is not None,
        "type = $type": question.type,
        "role = $role": question.role,
        "skills ? $skill": question.skill,
        "status = 'active'": question.active_only,
    }
    where = "".join(f" AND {condition}" for condition, applies in conditions.items() if applies)
    rows = await call.rows(f"{IN_ORGANIZATION} {where} ORDER BY seq", **question.model_dump())
    return Actors(
        items=[
            fact_of(row, Actor)
            for row in rows
            if question.permission is None or question.permission in rights_of(row)
        ]
    )
