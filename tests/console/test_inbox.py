"""Questions, gated actions and alerts."""

from playwright.sync_api import expect

from tests.console.sample import add_gated_action
from tests.console.support import MARKUP, Reader, text_of
from tests.runner.support import ended
from tests.support.work import alerts, claim, status


def asked(org, question="Which currency?"):
    agent = org.agent()
    task_id = org.task(org.project(agent))
    agent.tool("request_help", claim_id=claim(agent, task_id), skill="money", question=question)
    alerts(org.admin, "help_requested")
    return agent, task_id


def test_a_question_is_answered_from_the_inbox(org, console):
    agent, task_id = asked(org)
    page = console.sign_in(org.admin)

    page.get_by_role("link", name="Which currency?", exact=True).click()
    console.fill({"Your answer": "Euros."})
    console.press("Send answer")

    console.sees("Answer sent")
    assert "Euros." in str(agent.tool("get_context", task_id=task_id))
    assert status(org, task_id) == "in_progress"
    assert org.admin.get("/notifications/unread") == {"unread": 0}


def test_an_answer_that_comes_second_is_not_lost(org):
    _, task_id = asked(org)
    reader = Reader(org.admin)
    opened = reader.open("/console/help")
    org.admin.post(f"/tasks/{task_id}/answer", answer="Euros.")

    page = reader.send(opened, f"/console/tasks/{task_id}/answer", 409, answer="Pounds.")

    assert "no longer open" in text_of(page.main)
    assert "Pounds." in text_of(page.main)


def test_an_answer_does_not_go_to_a_newer_question(org):
    agent, task_id = asked(org)
    reader, path = Reader(org.admin), f"/console/tasks/{task_id}/answer"
    opened = reader.open("/console/help")
    org.admin.post(f"/tasks/{task_id}/answer", answer="Euros.")
    claim_id = claim(agent, task_id)
    agent.tool("request_help", claim_id=claim_id, skill="money", question="Refund them all?")

    page = reader.send(opened, path, 409, answer="Yes.")

    assert "Refund them all?" in text_of(page.main)
    assert (page.textarea.text.strip(), status(org, task_id)) == ("Yes.", "waiting")
    reader.send(page, path, answer="No.")
    assert status(org, task_id) == "in_progress"


def test_an_alert_leads_to_its_subject_and_can_be_marked_read(org):
    _, task_id = asked(org)
    reader = Reader(org.admin)
    page = reader.open("/console/alerts")
    assert page.select_one(".row-link")["href"] == f"/console/tasks/{task_id}"

    reader.send(page, "/console/alerts/read")

    assert org.admin.get("/notifications/unread") == {"unread": 0}


def test_a_gated_action_runs_once_it_is_approved(org, models, console):
    run_id = add_gated_action(org, models)
    page = console.sign_in(org.admin)

    page.get_by_role("link", name="helper asks to run state.set", exact=True).click()
    expect(page.locator(".data")).to_contain_text(MARKUP)
    console.press("Approve")

    console.sees("Approved: state.set")
    assert ended(org.admin, run_id)["status"] == "succeeded"
