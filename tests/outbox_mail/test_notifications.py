import pytest

from tests.support.actors import refused
from tests.support.mail import new_address
from tests.support.waiting import eventually
from tests.support.work import alerts, claim


@pytest.fixture
def raise_alerts(desk, smtp):
    """Each failed message alerts the agent's owner."""

    def fail_one(subject):
        before = len(desk.admin.items("/notifications"))
        smtp.rcpt_replies[address := new_address()] = "552 5.2.2 Full"
        desk.send(address, subject=subject)
        eventually(lambda: len(desk.admin.items("/notifications")) == before + 1)

    def fail(*subjects):
        # One at a time, since events on different partitions may overtake each other.
        for subject in subjects:
            fail_one(subject)
        return desk.admin.items("/notifications")

    return fail


def let_pass(person, interval):
    """Returns once Remit has looked at what is then due."""
    sql = f"""
        UPDATE recipients SET due_at = now(), news_since = news_since - interval '{interval}',
            mailed_at = mailed_at - interval '{interval}',
            tried_at = tried_at - interval '{interval}'
        WHERE id = $1 AND lease_id IS NULL RETURNING id
    """
    eventually(lambda: person.stack.sql("outbox-mail", sql, person.id))
    idle = "SELECT id FROM recipients WHERE id = $1 AND coalesce(due_at > now(), true)"
    eventually(lambda: person.stack.sql("outbox-mail", idle, person.id))


def test_alerts_are_listed_and_read_by_their_recipient_alone(org, other_org, raise_alerts):
    third, second, first = raise_alerts("One", "Two", "Three")
    assert '"One" was not sent' in first["text"]
    for person in (org.person(), other_org.admin):
        assert person.items("/notifications") == []
        with refused("not_found"):
            person.post(f"/notifications/{first['id']}/read")
    assert org.admin.post(f"/notifications/{first['id']}/read")["read_at"]
    assert org.admin.get("/notifications/unread") == {"unread": 2}
    assert org.admin.post("/notifications/read", up_to_id=second["id"]) == {"unread": 1}
    assert org.admin.items("/notifications", unread=True, limit=1) == [third]


def test_an_alert_for_someone_who_has_left_reaches_the_administrators(org):
    manager, agent = org.person(), org.agent()
    project = org.project(agent, manager_id=manager.id, max_attempts=1)

    def fail_a_task():
        task = org.task(project)
        agent.tool("release_task", claim_id=claim(agent, task), failed=True)
        return task

    fail_a_task()
    assert alerts(manager, "attempts_exhausted")
    assert org.admin.items("/notifications") == []
    org.admin.patch(f"/users/{manager.id}", active=False)
    known = "SELECT 1 FROM copies WHERE id = $1 AND fact->>'status' = 'deactivated'"
    eventually(lambda: org.stack.sql("outbox-mail", known, manager.id))
    task = fail_a_task()
    assert [each["subject_id"] for each in alerts(org.admin, "attempts_exhausted")] == [task]


def test_a_busy_hour_is_one_message(org, smtp, raise_alerts):
    admin = org.admin
    raise_alerts("One")
    let_pass(admin, "2 minutes")
    first = smtp.wait_for(admin.email)
    assert first.message["Auto-Submitted"] == "auto-generated"

    already_read, *_ = raise_alerts("Two", "Three", "Seen")
    admin.post(f"/notifications/{already_read['id']}/read")
    let_pass(admin, "30 minutes")
    assert len(smtp.sent_to(admin.email)) == 1

    smtp.rcpt_replies[admin.email] = "451 Try later"
    let_pass(admin, "31 minutes")
    del smtp.rcpt_replies[admin.email]
    let_pass(admin, "6 minutes")
    _, second = smtp.sent_to(admin.email)
    assert second.message["Subject"] == "Remit: 2 alerts"
    assert [word for word in ("One", "Two", "Three", "Seen") if word in second.text] == [
        "Two",
        "Three",
    ]


def test_drafts_are_mailed_only_to_who_asks_and_decides(org, desk, smtp, raise_alerts):
    admin, bystander = org.admin, org.person()
    assert admin.get("/notifications/preferences") == {"mail_alerts": True, "mail_drafts": False}
    admin.patch("/notifications/preferences", mail_alerts=False)
    raise_alerts("One")
    desk.write()
    let_pass(admin, "2 minutes")
    assert smtp.sent_to(admin.email) == []

    for person in (admin, bystander):
        person.patch("/notifications/preferences", mail_drafts=True)
    desk.write()
    for person in (admin, bystander):
        let_pass(person, "2 minutes")
    assert smtp.wait_for(admin.email).message["Subject"] == "Remit: 2 drafts"
    assert smtp.sent_to(bystander.email) == []
