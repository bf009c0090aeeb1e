"""An event that is late may make a decision late, but never wrong."""

from contextlib import contextmanager

from tests.billing.support import LONG_AGO, Job, add_rate, days_ago
from tests.proof.support import Shop
from tests.support.actors import refused
from tests.support.mail import MAILER, Desk, new_address, own_domain
from tests.support.waiting import eventually
from tests.support.work import becomes, claim, let_time_pass, status, wait_for_a_sweep


@contextmanager
def events_held_back(org, service):
    """As if the broker were down, for this organisation's events from that service."""
    org.stack.sql(
        service,
        f"""
        DO $do$ BEGIN
            CREATE TABLE held_back (event text);
            CREATE FUNCTION hold_back() RETURNS trigger LANGUAGE plpgsql
                AS $$ BEGIN INSERT INTO held_back VALUES (NEW.event); RETURN NULL; END $$;
            CREATE TRIGGER held_back BEFORE INSERT ON outbox FOR EACH ROW
                WHEN (NEW.event LIKE '%{org.id}%') EXECUTE FUNCTION hold_back();
        END $do$
        """,
    )
    try:
        yield
    finally:
        org.stack.sql(service, "DROP FUNCTION hold_back CASCADE")
        org.stack.sql(service, "INSERT INTO outbox (event) TABLE held_back")
        org.stack.sql(service, "DROP TABLE held_back")


def test_a_cost_report_keeps_a_claim_for_one_lease(org):
    add_rate(org)
    working, silent = Job(org), Job(org)
    with events_held_back(org, "billing"):
        working.spend()
        silent.spend()
        org.admin.patch(f"/projects/{silent.project_id}", lease_seconds=1)
        for job in (working, silent):
            let_time_pass(org, job.task_id, "31 minutes")
        assert becomes(org, silent.task_id, "todo")["attempts"] == 1
        assert status(org, working.task_id) == "in_progress"


def test_an_emergency_stop_costs_no_claim(org):
    agent = org.agent()
    stopped, resumed = org.project(agent), org.project(agent)
    task_ids = [org.task(stopped), org.task(resumed)]
    for task_id in task_ids:
        claim(agent, task_id)
    aged = "UPDATE emergency_stops SET stopped_at = now() - interval '1 hour' WHERE subject_id = $1"
    with events_held_back(org, "governance"):
        for project_id, task_id in zip((stopped, resumed), task_ids, strict=True):
            org.admin.put(f"/projects/{project_id}/emergency-stop")
            org.stack.sql("governance", aged, project_id)
            let_time_pass(org, task_id, "1 hour")
        org.admin.delete(f"/projects/{resumed}/emergency-stop")
        wait_for_a_sweep(org)
        assert [status(org, task_id) for task_id in task_ids] == ["in_progress"] * 2


def test_a_ci_result_that_came_in_time_is_not_escalated(org):
    shop = Shop(org)
    with events_held_back(org, "ci-proof"):
        job = shop.awaiting_ci()
        shop.github.report(job.sha)
        org.stack.sql("tasks", "UPDATE tasks SET proof_due_at = now() WHERE id = $1", job.id)
        eventually(lambda: job.status() == "approved" or shop.reviews())
        assert job.status() == "approved"


def test_work_is_billed_to_the_client_that_a_project_has_just_got(org):
    add_rate(org, effective_from=LONG_AGO)
    old, new = (org.admin.post("/clients", name=name)["id"] for name in ("Old", "New"))
    moved, misfiled = Job(org, client_id=old), Job(org)
    for job in (moved, misfiled):
        job.spend()

    def due(client_id):
        return org.admin.get("/statement-preview", client_id=client_id, to=days_ago(0))["total"]

    org.admin.patch(f"/projects/{misfiled.project_id}", client_id=old)
    eventually(lambda: due(old) == "6.00")
    with events_held_back(org, "tasks"):
        for job in (moved, misfiled):
            org.admin.patch(f"/projects/{job.project_id}", client_id=new)
        missed_run = moved.spend_on(days_ago(0))
        with refused("conflict", "3.00"):
            org.admin.post("/statements", client_id=old, to=days_ago(0), expected_total="6.00")
    assert missed_run["client_id"] == new
    assert (due(old), due(new)) == ("3.00", "6.00")


def test_no_mail_leaves_for_a_suspended_agent_or_a_deactivated_owner(org, smtp):
    domain, owner, ada = own_domain(org, smtp)["domain"], org.person(), new_address()
    owned = org.agent(capabilities=MAILER, owner_id=owner.id)
    desks = [Desk(org, domain), Desk(org, domain, agent=owned)]
    message_ids = [desk.write(ada) for desk in desks]
    for desk, message_id in zip(desks, message_ids, strict=True):
        org.admin.patch(f"/inboxes/{desk.id}", active=False)
        desk.approve(message_id)
    with events_held_back(org, "identity"):
        org.admin.post(f"/agents/{desks[0].agent.id}/suspend")
        org.admin.patch(f"/users/{owner.id}", active=False)
        for desk, message_id in zip(desks, message_ids, strict=True):
            org.admin.patch(f"/inboxes/{desk.id}", active=True)
            desk.wait_for(message_id, status="queued", wait_reason="agent_inactive")
    assert not smtp.sent_to(ada)
