import os
import signal

import pytest

from remit_common.messages.approvals import REQUEST_APPROVAL
from tests.console.support import Reader
from tests.governance.support import alerts, ask_as, cap, logged, price_model, spend
from tests.support.organization import Organization, submit
from tests.support.stack import Stack
from tests.support.waiting import at_once, eventually
from tests.support.work import claim

pytestmark = pytest.mark.slow

# As when the replica that took a charge dies, and another takes the submission before the event.
_NO_CHARGE_GETS_THROUGH = (
    "CREATE FUNCTION be_down() RETURNS trigger LANGUAGE plpgsql "
    "AS $$ BEGIN RAISE lock_not_available; END $$",
    "CREATE TRIGGER down BEFORE INSERT ON charges EXECUTE FUNCTION be_down()",
)


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("outage")) as stack:
        yield stack


def test_a_cost_that_is_not_yet_charged_does_not_leave_the_work_unmetered(own_stack):
    org = Organization(own_stack)
    price_model(org)
    agent = org.agent()
    project_id = org.project(agent)
    budget_id = cap(org, "project", project_id, "10")
    charged_late, free, silent = (claim(agent, org.task(project_id)) for _ in range(3))

    for statement in _NO_CHARGE_GETS_THROUGH:
        own_stack.sql("governance", statement)
    try:
        reports = [spend(agent, charged_late, 2000), spend(agent, free, 0)]
        task_ids = [submit(agent, each)["task"]["id"] for each in (charged_late, free, silent)]
        spent_meanwhile = org.admin.get(f"/budgets/{budget_id}")["spent"]
    finally:
        own_stack.sql("governance", "DROP FUNCTION be_down CASCADE")

    assert [report["verdict"] for report in reports] == ["stop", "stop"]
    assert spent_meanwhile == "0.00"
    versions = [org.admin.get(f"/tasks/{id}/versions/1") for id in task_ids]
    assert [version["unmetered"] for version in versions] == [False, True, True]
    eventually(lambda: org.admin.get(f"/budgets/{budget_id}")["spent"] == "2.00")


def test_without_governance_nothing_new_is_allowed_and_no_lease_cost_or_timer_is_lost(own_stack):
    org = Organization(own_stack)
    price_model(org)
    agent, manager = org.agent(), org.person("manager")
    project_id = org.project(agent)
    claim_id, next_id = claim(agent, org.task(project_id)), org.task(project_id)
    budget_id = cap(org, "project", project_id, "10")
    reader = Reader(org.admin)
    [pid] = own_stack.pids("governance")

    os.kill(pid, signal.SIGSTOP)
    try:
        new_claim, submission, pulse, report, page = at_once(
            [
                lambda: claim(agent, next_id),
                lambda: submit(agent, claim_id),
                lambda: agent.tool("heartbeat", claim_id=claim_id),
                lambda: spend(agent, claim_id, 2000),
                lambda: reader.open(f"/console/projects/{project_id}/settings/ai"),
            ]
        )
    finally:
        os.kill(pid, signal.SIGCONT)
    gated = {"run_id": "run", "action": "email.send", "arguments": {}}
    escalation = {"after": 3, "to": "manager"}
    ask_as(agent, REQUEST_APPROVAL, step="1", rules={"timeout": 3}, **gated)
    ask_as(agent, REQUEST_APPROVAL, step="2", rules={"escalation": escalation}, **gated)
    os.kill(pid, signal.SIGTERM)
    eventually(lambda: pid not in own_stack.pids("governance"))

    assert (new_claim.code, submission.code) == ("unavailable", "unavailable")
    assert page.select(".missing"), "the budget's panel says that it is missing"
    assert page.find("input", attrs={"name": "lease_seconds"})
    assert pulse["limits"]["lease_seconds_left"] > 0
    assert (report["cost"], report["verdict"]) == ("2.00", "stop")
    eventually(lambda: org.admin.get(f"/budgets/{budget_id}")["spent"] == "2.00")
    assert logged(org, "approval.ended")[0]["data"]["status"] == "expired"
    assert eventually(lambda: alerts(manager, "approval_escalated"))
    assert submit(agent, claim_id)["task"]["status"] == "in_review"
