"""Holds what Remit now says, through its API, against what the clients were told."""

import time
from collections import Counter, defaultdict
from decimal import Decimal

from remit_common.settings import SERVICES
from tests.operations.harness.load import HOLDS_THAT_FIT
from tests.support.actors import Refused


class Books:
    """One reading of an organisation."""

    def __init__(self, admin):
        self.admin = admin
        self.tasks = admin.items("/tasks", limit=200)
        self.ledger = admin.items("/usage", limit=200)
        self.budgets = admin.items("/budgets", scope="project", limit=200)
        self.messages = admin.items("/messages", limit=200)
        self.audit = defaultdict(list)
        for entry in admin.items("/audit", limit=200):
            self.audit[entry["type"]].append(entry)

    def audited(self, event_type, **data):
        entries = self.audit[event_type]
        return [each["subject_id"] for each in entries if data.items() <= each["data"].items()]


def settled(check, *, patience):
    """What `check` still finds wrong once that has not changed for `patience` seconds."""
    last, since = None, time.monotonic()
    while True:
        try:
            broken = list(check())
        except Refused as refusal:
            broken = [f"Remit refuses to be read: {refusal}"]
        if broken != last:
            last, since = broken, time.monotonic()
        if not broken or time.monotonic() - since >= patience:
            return broken
        time.sleep(1)


def disagreements(books):
    """Between the services themselves. It needs no record, so it suits a restored backup too."""
    yield from _compare("tasks in the audit log", _ids(books.tasks), books.audited("task.created"))
    approved = [task for task in books.tasks if task["status"] == "approved"]
    yield from _compare(
        "approvals in the audit log",
        _ids(approved),
        books.audited("task.moved", to_status="approved"),
    )
    yield from _compare(
        "costs in the audit log", _ids(books.ledger), books.audited("cost.recorded")
    )
    for budget in books.budgets:
        own = (entry for entry in books.ledger if entry["project_id"] == budget["subject_id"])
        billed = sum(Decimal(entry["cost"]) for entry in own)
        if Decimal(budget["spent"]) != billed:
            yield f"a budget has spent {budget['spent']}, and the ledger says {billed}"
    if problem := books.admin.post("/audit/verification")["problem"]:
        yield f"the audit chain is broken: {problem}"
    for service in SERVICES:
        parked = books.admin.request("GET", f"/parked-events/{service}").json().get("items")
        if parked:
            yield f"{service} parked events, such as {parked[0]}"


def broken_promises(books, record, smtp):
    yield from disagreements(books)
    yield from _work(books, record)
    yield from _money(books, record)
    yield from _mail(books, record, smtp)


def _work(books, record):
    yield from _compare("tasks", record.tasks, _ids(books.tasks))
    if stuck := [task for task in books.tasks if task["status"] != "approved"]:
        yield f"{len(stuck)} tasks are not approved, such as {_standing_of(books, stuck[0])}"
    if shared := [id for id, holders in record.holders.items() if len(holders) > 1]:
        yield f"{len(shared)} tasks were given to two holders, such as {shared[0]}"
    claims, undone, submissions = (
        books.audited("task.moved", transition=step) for step in ("claim", "release", "submit")
    )
    # A claim whose hold could not be taken is released again, and its caller is refused.
    yield from _compare("claims", record.tasks + undone, claims)
    yield from _compare("submissions", record.tasks, submissions)
    results = [entry["data"]["sha"] for entry in books.audit["ci.result_received"]]
    yield from _compare("CI results", record.commits, results)


def _standing_of(books, task):
    entries = books.audit["proof.judged"]
    verdicts = [each["data"]["reason"] for each in entries if each["subject_id"] == task["id"]]
    return f"{task['id']}, which is {task['status']} after the verdicts {verdicts}"


def _money(books, record):
    billed = [(entry["run_id"], Decimal(entry["cost"])) for entry in books.ledger]
    yield from _compare("costs", record.costs.items(), billed)
    for id in record.charged_late:
        if books.admin.get(f"/tasks/{id}/versions/1")["unmetered"]:
            yield f"{id} is marked unmetered, though its cost was recorded first"
    taken = books.audit["hold.taken"]
    asked_for = [each["subject_id"] for each in taken if Decimal(each["data"]["amount"]) == 1]
    yield from _compare("holds", record.holds, asked_for)
    if record.most_tight_holds > HOLDS_THAT_FIT:
        yield f"{record.most_tight_holds} holds stood on a cap with room for {HOLDS_THAT_FIT}"
    for budget in books.budgets:
        holds = books.admin.items(f"/budgets/{budget['id']}/holds", limit=200)
        # The hold that comes with a claim outlasts it by some minutes.
        if left := [hold["id"] for hold in holds if not hold["automatic"]]:
            yield f"{len(left)} holds stand that were settled or given back, such as {left[0]}"


def _mail(books, record, smtp):
    yield from _compare("messages", record.messages, _ids(books.messages))
    arrivals = Counter(address for each in smtp.arrivals for address in each.recipients)
    statuses = {message["id"]: message["status"] for message in books.messages}
    approved = set(record.approved_messages)
    # A sender that died in mid-exchange cannot know, says so, and does not send again.
    allowed = {("sent", 1), ("unconfirmed", 0), ("unconfirmed", 1)}
    for id, address in record.messages.items():
        outcome = (statuses.get(id), arrivals[address])
        if outcome not in (allowed if id in approved else {("cancelled", 0)}):
            kind = "approved" if id in approved else "cancelled"
            yield f"the {kind} message {id} is {outcome[0]}, and arrived {outcome[1]} times"


def _ids(things):
    return [thing["id"] for thing in things]


def _compare(what, expected, found):
    expected, found = Counter(list(expected)), Counter(found)
    for verdict, odd in (("lost", expected - found), ("doubled or unasked", found - expected)):
        if odd:
            yield f"{what}: {odd.total()} {verdict}, such as {next(iter(odd))}"
