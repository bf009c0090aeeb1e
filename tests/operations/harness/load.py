"""A mixed load of claims, costs, holds, CI results and mail, and its record of every answer."""

import asyncio
import hmac
import itertools
import random
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

import orjson

from tests.support.actors import Refused
from tests.support.ci import JSON, REPOSITORY, TESTS, GitHub, new_sha, workflow_run
from tests.support.mail import MAILER, Desk, own_domain
from tests.support.organization import MODEL, WORKER, Organization

SETTINGS = {"REMIT_PERSON_CALLS_PER_MINUTE": "1000000"}
HOLDS_THAT_FIT = 3
_PRICE_PER_TOKEN = Decimal("0.000003")
_DELIVERABLES = [{"kind": "markdown", "content": "Done.", "rationale": "It meets the criteria."}]
_MIX = {"plain": 10, "settled": 2, "claim_hold": 2, "tight": 1, "contested": 1, "ci": 2, "mail": 2}


@dataclass
class Record:
    """What the clients were told had happened."""

    tasks: list[str] = field(default_factory=list)
    holders: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    costs: dict[str, Decimal] = field(default_factory=dict)
    # The tasks whose cost was recorded when no budget could be charged.
    charged_late: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    most_tight_holds: int = 0
    commits: list[str] = field(default_factory=list)
    # The recipient of each message, by its id.
    messages: dict[str, str] = field(default_factory=dict)
    approved_messages: list[str] = field(default_factory=list)
    finished: int = 0


class Load:
    def __init__(self, stack, smtp, *, seed, agents=8):
        self.org = org = Organization(stack)
        self.record = Record()
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._tight_holds = 0
        self._is_stopping = False

        terms = {"capabilities": WORKER + MAILER, "trust": "standard"}
        limits = {"max_actions_per_minute": 1_000_000}
        self._agents = [org.agent(limits=limits, **terms) for _ in range(agents)]
        domain = own_domain(org, smtp)["domain"]
        self._desks = {
            each.id: Desk(org, domain, agent=each, daily_quota=1_000_000) for each in self._agents
        }
        self._github = GitHub(org)
        per_1k = str(_PRICE_PER_TOKEN * 1000)
        org.admin.post("/rates", model=MODEL, input_per_1k=per_1k, output_per_1k=per_1k)
        strict = {"proof_mode": "strict", "repository": REPOSITORY, "required_checks": [TESTS]}
        self._projects = {
            "plain": self._project("100000"),
            "claim_hold": self._project("100000", {"hold_per_claim": "0.50"}),
            "tight": self._project(str(HOLDS_THAT_FIT)),
            "contested": self._project("100000"),
            "ci": self._project("100000", **strict),
        }
        for agent in self._agents:
            org.admin.post("/budgets", scope="agent_month", subject_id=agent.id, limit="100000")

    def _project(self, limit, budget=None, **fields):
        # No lease runs out during a run, so each task has one holder in its whole life.
        id = self.org.project(*self._agents, lease_seconds=7200, review_limit=100_000, **fields)
        self.org.admin.post("/budgets", scope="project", subject_id=id, limit=limit, **budget or {})
        return id

    def stop(self):
        """Each agent finishes the task that it has, and takes no other."""
        self._is_stopping = True

    async def run(self, client, may_start=None):
        """Until `stop`. `may_start` is awaited before each task, to set the pace."""
        self._client = client
        kinds = [kind for kind, share in _MIX.items() for _ in range(share)]
        self._random.shuffle(kinds)
        upcoming = itertools.cycle(kinds)

        async def work(agent):
            while not self._is_stopping:
                if may_start:
                    await may_start()
                await getattr(self, f"_{next(upcoming)}")(agent)
                self.record.finished += 1

        async with asyncio.TaskGroup() as group:
            for agent in self._agents:
                group.create_task(work(agent))

    async def _plain(self, agent, project="plain"):
        claim = await self._create_and_claim(agent, project)
        await self._client.tool(agent, "heartbeat", claim_id=claim["claim_id"])
        await self._spend(agent, claim)
        await self._deliver(agent, claim)

    async def _claim_hold(self, agent):
        await self._plain(agent, "claim_hold")

    async def _settled(self, agent):
        claim = await self._create_and_claim(agent, "plain")
        await self._spend(agent, claim, hold_id=await self._hold(agent, claim))
        await self._deliver(agent, claim)

    async def _tight(self, agent):
        """Asks for more holds at once than the cap has room for."""
        claim = await self._create_and_claim(agent, "tight")

        async def try_hold():
            hold_id = await _unless("budget_exceeded", self._hold(agent, claim))
            self._tight_holds += bool(hold_id)
            self.record.most_tight_holds = max(self.record.most_tight_holds, self._tight_holds)
            return hold_id

        tries = await asyncio.gather(*(try_hold() for _ in range(HOLDS_THAT_FIT + 1)))
        for hold_id in filter(None, tries):
            self._tight_holds -= 1
            await self._client.delete(agent, f"/holds/{hold_id}")
        await self._deliver(agent, claim)

    async def _contested(self, agent):
        task_id = await self._create("contested")
        rivals = self._random.sample(self._agents, 3)

        async def contend(rival):
            claim = await _unless("already_claimed", self._claim(rival, task_id=task_id))
            return claim and (rival, claim)

        winners = filter(None, await asyncio.gather(*map(contend, rivals)))
        await self._deliver(*next(winners))

    async def _ci(self, agent):
        claim, sha = await self._create_and_claim(agent, "ci", stake="high"), new_sha()
        await self._spend(agent, claim)
        body = orjson.dumps(workflow_run(sha, id=next(self._numbers)))
        signature = hmac.new(self._github.secret.encode(), body, "sha256").hexdigest()
        headers = {"X-GitHub-Event": "workflow_run", "X-Hub-Signature-256": f"sha256={signature}"}
        headers["Content-Type"] = JSON
        # The result and the work race, as they do in life. No person approves this task.
        await asyncio.gather(
            self._client.insist("the CI hook", "POST", self._github.url, body, headers),
            self._submit(agent, claim, evidence={"commit_sha": sha}),
        )
        self.record.commits.append(sha)

    async def _mail(self, agent):
        number = next(self._numbers)
        to = f"reader-{number}-{self.org.id[-6:].lower()}@example.com"
        letter = {"inbox_id": self._desks[agent.id].id, "subject": "News", "text": "It shipped."}
        id = (await self._client.tool(agent, "send_email", to=[to], **letter))["message"]["id"]
        self.record.messages[id] = to
        await self._plain(agent)
        if self._random.random() < 0.7:
            await self._client.tool(self.org.admin, "approve_message", message_id=id, revision=1)
            self.record.approved_messages.append(id)
        else:
            await self._client.tool(self.org.admin, "cancel_message", message_id=id)

    async def _create(self, project, **fields):
        fields |= {"project_id": self._projects[project], "title": f"Task {next(self._numbers)}"}
        task = await self._client.tool(self.org.admin, "create_task", **fields)
        self.record.tasks.append(task["id"])
        return task["id"]

    async def _create_and_claim(self, agent, project, **fields):
        """Every agent adds a task before it takes one, so there is always one to take."""
        await self._create(project, **fields)
        for _ in range(200):
            if claim := await self._claim(agent, project_id=self._projects[project]):
                return claim
            await asyncio.sleep(0.25)
        raise AssertionError(f"a task of the {project} project went to a claim nobody was told of")

    async def _claim(self, agent, **which):
        claim = await self._client.tool(agent, "claim_task", start=True, **which)
        if claim["task"] is None:
            return None
        self.record.holders[claim["task"]["id"]].append(agent.id)
        return claim

    async def _hold(self, agent, claim):
        ask = self._client.tool(agent, "reserve_budget", claim_id=claim["claim_id"], amount="1")
        hold_id = (await ask)["hold_id"]
        self.record.holds.append(hold_id)
        return hold_id

    async def _spend(self, agent, claim, **hold):
        """A report is not repeated after `stop`, so that only its event can bring the charge."""
        run_id, tokens = f"run-{next(self._numbers)}", self._random.randint(1, 9000)
        usage = {"run_id": run_id, "model": MODEL, "input_tokens": tokens, "output_tokens": 0}
        usage |= {"claim_id": claim["claim_id"], **hold}
        if (await self._client.tool(agent, "report_cost", **usage))["verdict"] == "stop":
            self.record.charged_late.append(claim["task"]["id"])
        self.record.costs[run_id] = tokens * _PRICE_PER_TOKEN

    async def _submit(self, agent, claim, **evidence):
        work = {"claim_id": claim["claim_id"], "deliverables": _DELIVERABLES, **evidence}
        return await self._client.tool(agent, "submit_work", **work)

    async def _deliver(self, agent, claim):
        version = (await self._submit(agent, claim))["version"]
        review = {"task_id": claim["task"]["id"], "version": version, "decision": "approve"}
        await self._client.tool(self.org.admin, "review_work", **review)


async def _unless(code, call):
    try:
        return await call
    except Refused as refusal:
        if refusal.code != code:
            raise
        return None
