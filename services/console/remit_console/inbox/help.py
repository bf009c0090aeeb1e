"""The questions that agents are waiting on."""

from starlette.responses import Response

from remit_common.permissions import Permission
from remit_common.refusals import Conflict, InvalidTransition
from remit_console.frame.forms import Form
from remit_console.frame.pages import Pages
from remit_console.frame.visit import Visit
from remit_console.inbox.alerts import settle_alerts

pages = Pages(Permission.TASKS_WRITE)


@pages.get("/help")
async def list_questions(visit: Visit) -> Response:
    everyones = visit.query.get("whose") == "everyone"
    questions = visit.panel(
        "/help-requests", limit=10, everyones=everyones, **visit.filters("cursor")
    )
    return await visit.render("inbox/help.html", questions=questions)


@pages.post("/tasks/{task_id}/answer")
async def answer(visit: Visit, form: Form, task_id: str) -> Response:
    task = await visit.get(f"/tasks/{task_id}")
    if task.get("waiting_for") == "help" and form.changes(question=task["waiting_reason"]):
        raise Conflict(
            "This is a newer question than the one you read, so your answer was not sent.",
            hint="Read it, then answer again.",
        )
    try:
        await visit.post(f"/tasks/{task_id}/answer", answer=form.text("answer"))
    except InvalidTransition:
        raise Conflict(
            "This question is no longer open, so your answer was not sent.",
            hint="Someone else answered it, or the task was cancelled or reassigned.",
        ) from None
    await settle_alerts(visit, task_id)
    return visit.back("Answer sent. The task goes on.")
