"""An organisation with the demo's history, and at least one of each thing that has a page."""

from datetime import UTC, datetime, timedelta

import httpx2

from remit.client import Client
from remit.demo.history.working import add_history
from tests.console.support import MARKUP
from tests.identity.graph import Graph, user
from tests.identity.oauth import Assistant
from tests.identity.platforms import Platform
from tests.runner.support import declare, finish, pending_approval, start
from tests.support.actors import answer_of
from tests.support.ci import GenericCi, new_sha
from tests.support.mail import Desk, letter, own_domain
from tests.support.models import call
from tests.support.receiver import Receiver
from tests.support.waiting import eventually
from tests.support.work import claim, split


def fill(org, smtp, models):
    with Client(org.stack.url, org.admin.token) as admin:
        add_history(admin)
    add_hostile_work(org)
    add_mail(org, smtp)
    add_gated_action(org, models)
    add_conversation(org, models)
    add_ways_in(org)
    add_administration(org)
    eventually(lambda: billing_knows_every_agent(org))


def billing_knows_every_agent(org):
    """A new agent's cost may be recorded a moment before its name arrives."""
    lines = org.admin.get("/reports/portfolio", by="agent")["lines"]
    return all(line["name"] != line["key"] for line in lines)


def begin(org, models):
    """Only what it takes to reach the pages of a project, an agent and a client, all empty."""
    org.project(name="Website")
    org.admin.post("/agents", name="writer", owner_id=org.admin.id, capabilities=["tasks.read"])
    org.admin.post("/clients", name="Acme")
    declare(org, models.script("Hello."))


def add_hostile_work(org):
    """Markup wherever an agent or a person can write. A page that ran it would open a dialog."""
    agent = org.agent(name=f"a{MARKUP}"[:40])
    project = org.project(agent, name=MARKUP, brief=MARKUP, guardrails=MARKUP)
    texts = {"title": MARKUP, "description": MARKUP, "acceptance_criteria": [MARKUP]}
    claim_id = claim(agent, org.task(project, **texts))
    ticket = agent.tool("upload_file", claim_id=claim_id, name="page.html")
    httpx2.put(ticket["upload_url"], content=MARKUP, trust_env=False).raise_for_status()
    parts = (
        {"kind": "markdown", "content": f"{MARKUP}\n\n[x](javascript:alert(3)) {'W' * 300}"},
        {"kind": "link", "url": "https://example.com/" + "long/" * 30},
        {"kind": "file", "file_id": ticket["file_id"], "outputs": {MARKUP: MARKUP}},
    )
    agent.tool(
        "submit_work",
        claim_id=claim_id,
        deliverables=[part | {"rationale": MARKUP} for part in parts],
        evidence={"tool_output": {"command": MARKUP, "exit_code": 1, "log": MARKUP}},
    )
    claim_id = claim(agent, task_id := org.task(project, title="Asks and splits"))
    split(agent, claim_id, skills={"writing": 1})
    agent.tool("add_comment", task_id=task_id, text=MARKUP)
    agent.tool("request_help", claim_id=claim_id, skill="law", question=MARKUP)
    path = f"/projects/{project}/imports"
    answer_of(org.admin.request("POST", path, content="title\nImported", params={"name": MARKUP}))


def add_mail(org, smtp):
    desk = Desk(org, own_domain(org, smtp)["domain"])
    desk.receive(letter("ada@example.com", MARKUP, subject=MARKUP))
    desk.write(html=f"<h1>Hello</h1>{MARKUP}", attachments=[{"name": "a.html", "text": MARKUP}])
    org.admin.post("/suppressions", address="no@example.com", reason=MARKUP)


def add_gated_action(org, models):
    script = models.script(call("state.set", key="note", value=MARKUP), "Done.")
    declare(org, script, "state.set", approval={"mode": "all"})
    pending_approval(org.admin, run_id := start(org.admin))
    return run_id


def add_conversation(org, models):
    script = models.script(
        call("memory.remember", fact=f"Likes lists. {MARKUP}"),
        call("no.such_tool"),
        f"Two things are open:\n\n- **Refunds**\n- Parcels {MARKUP}",
    )
    schedule = {"cron": "0 9 29 2 *", "taskPrompt": "Sum up the year."}
    declare(org, script, "state.get", name="adviser", memory={"facts": True}, schedule=schedule)
    finish(org.admin, "adviser", f"What is open? {MARKUP}")


def add_ways_in(org):
    agent = org.agent(name="in-cluster")
    Platform(org, name="Cluster").bind(agent)
    org.admin.post(f"/agents/{agent.id}/credentials", name="Build server")
    org.admin.post("/api-keys", name="Provisioning")
    Assistant(org.admin, client_name=MARKUP).connect("tasks.read", "approve")
    with Graph() as graph:
        graph.add("Researcher", user(org.admin.email))
        org.admin.post(f"{graph.connect(org, sync_every_minutes=None)}/sync")


def add_administration(org):
    admin = org.admin
    org.person("member", ai_admin=True, skills={"law": 4})
    admin.post("/roles", name="auditor", description=MARKUP, permissions=["audit.read"])
    with Receiver() as receiver:
        webhook = admin.post("/webhooks", url=receiver.url, event_types=["policy.*"])
        when = {"label": "legal"}
        admin.post("/policies", name="Legal needs a person", effect="require_review", when=when)
        eventually(lambda: admin.items(f"/webhooks/{webhook['id']}/deliveries", status="delivered"))
    GenericCi(org, tool="jenkins", repository="shop/web").report(new_sha(), check="tests")
    park_event(org)
    last_week = datetime.now(UTC).date() - timedelta(7)
    client_id = admin.items("/clients")[0]["id"]
    eventually(lambda: admin.post("/statements", client_id=client_id, to=last_week.isoformat()))


def park_event(org):
    sql = """
        INSERT INTO parked_events (organization_id, consumer, event_id, event, error)
        VALUES ($1, 'follow_outcomes', $1, '{"type": "task.moved", "data": {}}', $2)
    """
    org.stack.sql("billing", sql, org.id, f"task_id: Field required {MARKUP}")
