"""Whatever changes, a preview is exact: before its lines are renewed, and after."""

import random
from collections import defaultdict
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal

from tests.billing.support import LONG_AGO, Job, add_rate, days_ago
from tests.support.actors import Refused
from tests.support.waiting import at_once, eventually

PER_TOKEN, PER_HOUR = Decimal("0.001003"), Decimal("10.01")
# As days ago, like every day here.
PERIOD_ENDS = (0, 4, 9)


@dataclass
class Item:
    id: str
    kind: str
    project_id: str
    task_id: str | None
    client_id: str | None
    age: int
    amount: Decimal


class Books:
    """Takes each step on the platform, and works out on its own what must be due."""

    def __init__(self, org, seed):
        self.org, self.admin, self.chance = org, org.admin, random.Random(seed)
        add_rate(org, sell_per_1k=str(PER_TOKEN * 1000), effective_from=LONG_AGO)
        self.admin.post("/hourly-rates", cost_per_hour="1", sell_per_hour=str(PER_HOUR))
        self.clients = [self.admin.post("/clients", name=name)["id"] for name in "AB"]
        self.client_of = {org.project(client_id=each): each for each in (*self.clients, None)}
        agent = org.agent(limits={"max_concurrent_tasks": 10})
        self.jobs = [Job(org, project_id=id, agent=agent) for id in [*self.client_of] * 2]
        self.names = {id: self.admin.get(f"/projects/{id}")["name"] for id in self.client_of}
        self.names |= {job.task_id: "Write it" for job in self.jobs}
        self.items, self.first_clients, self.closed = [], {}, {}
        self.billed = defaultdict(Decimal)

    def spend(self):
        job, age, tokens = self._job(), self._age(), self.chance.randint(1, 40)
        entry = job.spend_on(days_ago(age), input_tokens=tokens)
        self._add(entry["id"], "agents", job, job.task_id, age, tokens * PER_TOKEN)

    def log_hours(self):
        job, age, hours = self._job(), self._age(), self._hours()
        task_id = self.chance.choice([job.task_id, None])
        place = {"project_id": job.project_id, "task_id": task_id, "day": days_ago(age)}
        entry = self.admin.post("/time-entries", hours=str(hours), **place)
        self._add(entry["id"], "people", job, task_id, age, hours * PER_HOUR)

    def change_hours(self):
        if item := self._item("people"):
            item.age, hours = self._age(), self._hours()
            item.amount = hours * PER_HOUR
            self.admin.patch(f"/time-entries/{item.id}", hours=str(hours), day=days_ago(item.age))

    def delete_hours(self):
        if item := self._item("people"):
            self.admin.delete(f"/time-entries/{item.id}")
            self.items.remove(item)

    def correct(self):
        if item := self._item("agents"):
            item.amount = self.chance.choice([0, item.amount + 1]) if item.amount else Decimal(1)
            self.admin.post("/corrections", entry_id=item.id, revenue=str(item.amount), reason="x")

    def move_project(self):
        without_client = [id for id, client_id in self.client_of.items() if client_id is None]
        id = self.chance.choice(without_client or [*self.client_of])
        self.client_of[id] = next(each for each in self.clients if each != self.client_of[id])
        self._change(f"/projects/{id}", id, "client_id", self.client_of[id])

    def rename_project(self):
        id = self._job().project_id
        self.names[id] = self._name()
        self._change(f"/projects/{id}", id, "name", self.names[id])

    def rename_task(self):
        id = self._job().task_id
        self.names[id] = self._name()
        self._change(f"/tasks/{id}", id, "title", self.names[id])

    def close(self):
        client_id = self.chance.choice(self.clients)
        age = max(self.closed.get(client_id, 11) - self.chance.randint(0, 4), 0)
        if lines := self.due(client_id, age):
            total = str(sum(map(cents, lines.values())))
            self.admin.post(
                "/statements", client_id=client_id, to=days_ago(age), expected_total=total
            )
            self.closed[client_id] = age
            for (_, project_id, *rest), amount in lines.items():
                self.billed[client_id, project_id, *rest] += amount
                if self.client_of[project_id] == client_id:
                    self.first_clients.setdefault(project_id, client_id)

    def due(self, client_id, age):
        closed = self.closed.get(client_id, 99)
        lines = defaultdict(Decimal)
        for item in self.items:
            first_client_id = (self.client_of | self.first_clients)[item.project_id]
            if (item.client_id or first_client_id) == client_id and item.age >= age:
                lines[item.age >= closed, item.project_id, item.task_id, item.kind] += item.amount
        for (billed_to, *line), amount in self.billed.items():
            lines[True, *line] -= amount * (billed_to == client_id)
        return {line: amount for line, amount in lines.items() if amount and age <= closed}

    def check(self):
        for age in PERIOD_ENDS:
            overview = self.admin.get("/statements-due", to=days_ago(age))["items"]
            for client_id, row in zip(self.clients, overview, strict=True):
                lines = self.due(client_id, age)
                summary = sum(map(cents, lines.values())), len(lines)
                assert (Decimal(row["total"]), row["line_count"]) == summary
                if age <= self.closed.get(client_id, 99):
                    assert self._previewed(client_id, age) == self._as_printed(lines)

    def _previewed(self, client_id, age):
        asked, lines = {"client_id": client_id, "to": days_ago(age), "limit": 5}, []
        while asked.get("cursor", "") is not None:
            page = self.admin.get("/statement-preview", **asked)
            lines += page["lines"]
            asked["cursor"] = page["next_cursor"]
        shown = ("number", "is_adjustment", "project", "task", "kind")
        return [(*(line[name] for name in shown), Decimal(line["amount"])) for line in lines]

    def _as_printed(self, lines):
        def order(line):
            is_adjustment, project_id, task_id, kind = line
            task = (self.names[task_id].lower(), task_id) if task_id else ("~",)
            return is_adjustment, self.names[project_id].lower(), project_id, task, kind

        return [
            (number, line[0], *map(self.names.get, line[1:3]), line[3], cents(lines[line]))
            for number, line in enumerate(sorted(lines, key=order), start=1)
        ]

    def _add(self, id, kind, job, task_id, age, amount):
        client_id = self.client_of[job.project_id]
        self.items.append(Item(id, kind, job.project_id, task_id, client_id, age, amount))

    def _change(self, path, id, field, value):
        self.admin.patch(path, **{field: value})
        heard = "SELECT true FROM copies WHERE id = $1 AND fact->>$2 = $3"
        eventually(lambda: self.org.stack.sql("billing", heard, id, field, value))

    def _item(self, kind):
        return self.chance.choice([item for item in self.items if item.kind == kind] or [None])

    def _job(self):
        return self.chance.choice(self.jobs)

    def _age(self):
        return self.chance.randint(0, 12)

    def _hours(self):
        return Decimal(self.chance.randint(1, 300)) / 100

    def _name(self):
        return "".join(self.chance.choices("aBcD", k=8))


def cents(amount):
    return amount.quantize(Decimal("0.01"), ROUND_HALF_UP)


def await_renewal(org):
    marks = "SELECT FROM stale_subjects WHERE organization_id = $1"
    eventually(lambda: not org.stack.sql("billing", marks, org.id))


def test_what_is_due_follows_every_kind_of_change(org):
    books = Books(org, seed=1)
    work = [books.spend, books.log_hours]
    changes = [books.change_hours, books.delete_hours, books.correct, books.close]
    changes += [books.move_project, books.rename_project, books.rename_task]
    for step in work * 12:
        step()

    # At first each change meets renewed lines, so that no other change's mark covers for its own.
    for is_patient in (True, False, False):
        for step in books.chance.sample(work + changes, len(work + changes)):
            if is_patient:
                await_renewal(org)
            step()
            books.check()

    await_renewal(org)
    books.check()
    assert books.closed


def test_renewed_lines_follow_a_change_of_time_zone(org):
    add_rate(org, effective_from=LONG_AGO)
    client_id = org.admin.post("/clients", name="Buyer")["id"]
    Job(org, client_id=client_id).spend_at(f"{days_ago(3)}T20:00:00Z")

    def total():
        return org.admin.get("/statement-preview", client_id=client_id, to=days_ago(3))["total"]

    await_renewal(org)
    assert total() == "3.00"
    org.admin.patch("/settings/organization", time_zone="Asia/Tokyo")
    eventually(lambda: total() == "0.00")
    await_renewal(org)
    assert total() == "0.00"


def test_closings_that_race_with_work_and_renewals_bill_everything_once(org):
    books = Books(org, seed=2)

    def close_all():
        for client_id in books.clients:
            try:
                org.admin.post("/statements", client_id=client_id, to=days_ago(0))
            except Refused as refusal:
                if "nothing to bill" not in str(refusal):
                    raise

    for _ in range(4):
        steps = [books.spend, close_all, books.log_hours] * 2 + [books.move_project]
        assert at_once(steps) == [None] * len(steps)
    await_renewal(org)
    close_all()
    await_renewal(org)

    billed = """
        SELECT sum(exact_amount) FROM statement_lines
        JOIN statements ON id = statement_id WHERE organization_id = $1
    """
    due = org.admin.get("/statements-due", to=days_ago(0))
    unbilled = sum(Decimal(project["revenue"]) for project in due["projects_without_client"])
    earned = sum(item.amount for item in books.items)
    assert org.stack.sql("billing", billed, org.id)[0][0] + unbilled == earned
    assert [(row["total"], row["line_count"]) for row in due["items"]] == [("0.00", 0)] * 2
