from functools import partial

import pytest

from tests.support.actors import Refused, refused
from tests.support.waiting import at_once, eventually
from tests.support.work import alerts, claim, deliver, finish, next_task, read, review


def ids(items):
    return [each["id"] for each in items]


def test_a_task_reads_back_as_it_was_written(org, project):
    fields = {
        "title": "Écrire « la FAQ » 🎉",
        "description": "Line one.\n\n'; DROP TABLE tasks; --",
        "acceptance_criteria": ["Short", "Kind"],
        "stake": "high",
        "priority": "urgent",
        "estimate_hours": "1.5",
        "source_key": "SHOP-1",
    }
    made = org.admin.tool("create_task", project_id=project, labels=["Web", "web"], **fields)
    task = org.admin.tool("get_task", task_id=made["id"])
    assert task | fields == task
    assert (task["status"], task["attempts"], task["holder_id"]) == ("todo", 0, None)
    assert task["labels"] == ["web"]
    with refused("conflict", "source_key"):
        org.task(project, source_key="SHOP-1")


@pytest.mark.parametrize(
    "fields",
    [{"title": " "}, {"skills": {"sql": 6}}, {"stake": "huge"}, {"assignee_ids": ["usr_nobody"]}],
)
def test_a_bad_task_is_refused_by_field(org, project, fields):
    with refused("invalid_input", next(iter(fields))):
        org.task(project, **fields)
    assert org.admin.items("/tasks") == []


def test_lists_are_paged_filtered_and_counted(org, agent, project):
    tasks = [org.task(project, title=f"100% item {n}", labels=[f"l{n % 2}"]) for n in range(5)]
    elsewhere = org.task(org.project(), title="Other", source_key="X-1")
    claim(agent, tasks[1])
    listed = partial(org.admin.items, "/tasks", limit=2)
    assert ids(listed()) == [*tasks, elsewhere]
    assert ids(listed(project_id=project, order="newest")) == tasks[::-1]
    assert ids(listed(label="L1")) == [tasks[1], tasks[3]]
    assert ids(listed(status="in_progress")) == ids(listed(holder_id=agent.id)) == [tasks[1]]
    assert ids(listed(search="0% ITEM 4")) == [tasks[4]]
    assert ids(listed(source_key="X-1")) == [elsewhere]
    counts = org.admin.get(f"/projects/{project}/board")["counts"]
    assert (counts["todo"], counts["in_progress"], counts["done"]) == (4, 1, 0)
    counts = org.admin.get(f"/projects/{project}/board", up_to=3)["counts"]
    assert (counts["todo"], counts["in_progress"], counts["done"]) == (3, 1, 0)


def test_available_lists_what_discovery_would_offer_in_its_order(org, agent, project):
    low, high = org.task(project, priority="low"), org.task(project, priority="high")
    skilled = org.task(project, skills={"writing": 2})
    org.task(project, skills={"law": 1})
    assert ids(agent.tool("list_tasks")["items"]) == [high, skilled, low]
    assert ids(agent.items("/tasks", view="available", limit=1)) == [high, skilled, low]


def test_an_edit_changes_who_is_offered_the_task(org, agent, project):
    task = org.task(project, skills={"law": 1}, description="Keep me.")
    assert next_task(agent) is None
    assert org.admin.patch(f"/tasks/{task}", skills={})["description"] == "Keep me."
    assert next_task(agent) == task


def test_the_terms_of_work_in_review_and_finished_tasks_do_not_change(org, agent, task):
    deliver(agent, task)
    with refused("conflict", "stake"):
        org.admin.patch(f"/tasks/{task}", stake="low")
    review(org.admin, task)
    with refused("conflict", "Reopen"):
        org.admin.patch(f"/tasks/{task}", title="New")


def test_a_task_waits_for_every_prerequisite(org, agent, project):
    first, second = org.task(project), org.task(project)
    last = org.task(project, depends_on=[first, second], priority="urgent")
    finish(org, agent, first)
    deliver(agent, second)
    assert "prerequisites" in agent.tool("claim_task")["reason"]
    with refused("not_eligible", "prerequisites"):
        claim(agent, last)
    review(org.admin, second)
    assert next_task(agent) == last
    assert ids(read(org, first)["dependants"]) == [last]


def test_a_dependant_added_during_the_approval_is_not_left_blocked(org, agent, task, project):
    deliver(agent, task)
    add = partial(org.task, project, depends_on=[task])
    *added, approval = at_once([*[add] * 6, partial(review, org.admin, task, version=1)])
    assert approval["task"]["status"] == "approved"
    assert [read(org, each)["blockers"] for each in added] == [0] * 6


def test_a_cycle_is_refused_and_named(org, project):
    a = org.task(project, title="A")
    b = org.task(project, title="B", depends_on=[a])
    c = org.task(project, title="C", depends_on=[b])
    with refused("invalid_input", "cycle") as caught:
        org.admin.patch(f"/tasks/{a}", depends_on=[c])
    assert all(f'"{title}"' in caught.value.detail for title in "ABC")
    with refused("invalid_input", "cycle"):
        org.admin.patch(f"/tasks/{a}", depends_on=[a])
    with refused("invalid_input", "cycle"):
        org.task(project, parent_id=a, depends_on=[b])
    assert read(org, a)["depends_on"] == []


def test_two_edits_cannot_close_a_cycle_together(org, project):
    a, b = org.task(project), org.task(project)
    link = org.admin.patch
    outcomes = at_once(partial(link, f"/tasks/{x}", depends_on=[y]) for x, y in ((a, b), (b, a)))
    assert [each.code for each in outcomes if isinstance(each, Refused)] == ["invalid_input"]


def test_a_prerequisite_is_of_the_same_project(org, project):
    with refused("not_found", "depends_on"):
        org.task(project, depends_on=[org.task(org.project())])


def test_a_cancelled_prerequisite_blocks_and_alerts_the_manager(org, agent, member, project):
    first = org.task(project, title="Survey")
    second = org.task(project, title="Report", depends_on=[first])
    member.post(f"/tasks/{first}/cancel", reason="Not needed.")
    [alert] = alerts(org.admin, "prerequisite_cancelled")
    assert '"Survey"' in alert["text"]
    assert '"Report"' in alert["text"]
    assert next_task(agent) is None
    assert "was cancelled" in " ".join(org.admin.get(f"/tasks/{second}/pickup")["reasons"])
    org.admin.patch(f"/tasks/{second}", depends_on=[])
    assert next_task(agent) == second


def test_pickup_says_what_keeps_agents_away(org, agent, project):
    def pickup(**fields):
        return org.admin.get(f"/tasks/{org.task(project, **fields)}/pickup")

    org.admin.post("/policies", name="No legal", effect="deny", when={"label": "legal"})
    eventually(lambda: (pickup()["reasons"], ids(pickup()["agents"])) == ([], [agent.id]))
    assert "law at level 2" in pickup(skills={"law": 2})["reasons"][0]
    assert "No legal" in pickup(labels=["legal"])["reasons"][0]
    assert "assigned" in pickup(assignee_ids=[org.admin.id])["reasons"][0]
    org.admin.patch(f"/projects/{project}", open_to_agents=False)
    assert "not open to agents" in pickup()["reasons"][0]
