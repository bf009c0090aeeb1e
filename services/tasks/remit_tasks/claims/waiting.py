"""A claim that waits for work. It holds no database connection meanwhile."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any

from starlette.requests import Request

from remit_common.messages.identity import CURRENT_CALLER
from remit_common.peers import Nothing
from remit_common.refusals import ReviewBacklog, Unavailable
from remit_common.work import Work
from remit_tasks.claims.shapes import ClaimRequest
from remit_tasks.claims.waiting_room import Waiter, room
from remit_tasks.projects.access import IS_MEMBER, joined_projects

# Answers with the reason if there is nothing to take.
type Take[T] = Callable[[Work, ClaimRequest], Awaitable[T | str]]


async def take_or_wait[T](
    work: Work, asked: ClaimRequest, request: Request, take: Take[T]
) -> T | str:
    if not asked.wait_seconds or asked.task_id:
        return await take(work, asked)
    until = time.monotonic() + asked.wait_seconds
    waiter = Waiter(work.caller, validates=asked.kind != "work")
    # The body has been read, so the next message can only say that the caller has gone.
    leaving = asyncio.ensure_future(request.receive())
    try:
        with room.seat(waiter):
            while True:
                try:
                    outcome: T | str | ReviewBacklog = await take(work, asked)
                except ReviewBacklog as backlog:
                    outcome = backlog
                if not isinstance(outcome, str | ReviewBacklog):
                    return outcome
                room.rest(waiter, await _projects_to_watch(work, asked.project_id))
                if not await _turn_comes(waiter, leaving, until):
                    break
                await _check_rights_again(work, request)
                waiter.caller = work.caller
                if leaving.done():
                    raise Unavailable("The caller has gone.")
    finally:
        leaving.cancel()
    if isinstance(outcome, ReviewBacklog):
        raise outcome
    return outcome


async def _turn_comes(waiter: Waiter, leaving: asyncio.Future[Any], until: float) -> bool:
    turn = asyncio.ensure_future(waiter.has_turn.wait())
    try:
        ended, _ = await asyncio.wait(
            (turn, leaving), timeout=until - time.monotonic(), return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        turn.cancel()
    waiter.has_turn.clear()
    return ended == {turn}


async def _check_rights_again(work: Work, request: Request) -> None:
    work.caller = await work.ask(CURRENT_CALLER, Nothing())
    if refusal := request.scope["route"].operation.refusal_for(work.caller):
        raise refusal


async def _projects_to_watch(work: Work, project_id: str | None) -> set[str]:
    if project_id:
        return {project_id}
    # An agent's closed projects too, since they may be opened.
    own = f"p.organization_id = $organization_id AND {IS_MEMBER}"
    watched = own if work.caller.agent else joined_projects(work.caller)
    rows = await work.rows(f"SELECT id FROM projects p WHERE {watched}", me=work.caller.id)
    return {row["id"] for row in rows}
