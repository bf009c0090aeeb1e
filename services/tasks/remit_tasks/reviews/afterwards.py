"""What a person does with approved work: close it, confirm it, or reopen it."""

from pydantic import Field

from remit_common.http.operation import Tool
from remit_common.http.problems import invalid_fields
from remit_common.http.router import Call, Router
from remit_common.permissions import Permission
from remit_common.refusals import Conflict
from remit_common.shapes import Input
from remit_tasks.context.journal import ENTER_IN_JOURNAL, LEAVE_JOURNAL
from remit_tasks.lifecycle.moves import Moved, decide, move, require_step, retried
from remit_tasks.lifecycle.reading import read_task, task_to_change
from remit_tasks.lifecycle.table import ACCEPTED, CLOSED
from remit_tasks.proof.tallies import NOTE_SECOND_LOOK
from remit_tasks.reviews.reviewing import require_latest, require_other_than_author
from remit_tasks.texts import Remark

router = Router("Reviews")

FRESH_START = "attempts = 0, out_of_attempts = false, failed_by = NULL, rounds = 0"


class Confirmation(Input):
    version: int | None = Field(default=None, ge=0)
    """The version that was read."""
    comment: Remark | None = None


class Reopening(Input):
    comment: Remark | None = None
    """What must change. It is needed unless the task was cancelled."""


@router.post("/tasks/{task_id}/close", Permission.TASKS_WRITE)
@retried
async def close_task(call: Call, task_id: str) -> Moved:
    task = await task_to_change(call, task_id)
    await decide(call, task, "close")
    return Moved.of(await move(call, task, "close"))


@router.post(
    "/tasks/{task_id}/confirm", Permission.APPROVE, tool=Tool(audience=("people",), confirm=True)
)
@retried
async def confirm_work(call: Call, task_id: str, body: Confirmation) -> Moved:
    """Stand behind work that was approved without a person. Do it only when the person has seen
    the work and told you to."""
    task = await task_to_change(call, task_id)
    require_step(task, "confirm")
    if body.version is not None:
        require_latest(task, body.version)
    require_other_than_author(call, task)
    if task["proof_level"] in (None, "human"):
        return Moved.of(task)
    await decide(call, task, "confirm")
    return Moved.of(
        await move(
            call,
            task,
            "confirm",
            sets=["proof_level = 'human'"],
            also=[ENTER_IN_JOURNAL, NOTE_SECOND_LOOK],
            note=body.comment,
        )
    )


@router.post("/tasks/{task_id}/reopen", Permission.TASKS_WRITE)
@retried
async def reopen_task(call: Call, task_id: str, body: Reopening) -> Moved:
    """Back to `todo`. Its work leaves the journal, and its dependants are blocked again."""
    task = await task_to_change(call, task_id)
    require_step(task, "reopen")
    if task["status"] in ACCEPTED and not body.comment:
        raise invalid_fields({"comment": "Reopening approved work needs to say what must change"})
    await decide(call, task, "reopen")
    moved = await move(
        call,
        task,
        "reopen",
        sets=[f"proof_level = NULL, {FRESH_START}"],
        also=[LEAVE_JOURNAL, NOTE_SECOND_LOOK],
        note=body.comment,
    )
    if task["parent_id"]:
        # The step has locked the parent, and is undone by a refusal.
        parent = await read_task(call, task["parent_id"])
        if parent["status"] in ("in_review", *CLOSED):
            raise Conflict(
                f'Its parent, "{parent["title"]}", is {parent["status"]}.',
                hint="Send the parent back, or reopen it, first.",
            )
    return Moved.of(moved)
