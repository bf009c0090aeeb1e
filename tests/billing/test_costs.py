import os
import signal
from decimal import Decimal

import asyncpg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remit_billing.ledger.usage import tokens_in
from remit_common.messages.billing import READ_METERING
from tests.billing.support import LONG_AGO, Job, add_rate, days_ago, run
from tests.governance.support import ask_as
from tests.support.actors import refused
from tests.support.waiting import at_once, eventually

counts = st.integers(0, 10**6)


@given(fresh=counts, output=counts, reads=counts, writes=counts)
def test_every_providers_usage_gives_the_same_four_counts(fresh, output, reads, writes):
    cache = {"cached_tokens": reads, "cache_write_tokens": writes}
    reasoning = {"reasoning_tokens": output // 2}
    chat = {
        "prompt_tokens": fresh + reads + writes,
        "completion_tokens": output,
        "prompt_tokens_details": cache,
        "completion_tokens_details": reasoning,
    }
    responses = {
        "input_tokens": fresh + reads + writes,
        "output_tokens": output,
        "input_tokens_details": cache,
        "output_tokens_details": reasoning,
    }
    anthropic = {
        "input_tokens": fresh,
        "output_tokens": output,
        "cache_read_input_tokens": reads,
        "cache_creation_input_tokens": writes,
        "cache_creation": {"ephemeral_5m_input_tokens": writes, "ephemeral_1h_input_tokens": 0},
        "output_tokens_details": {"thinking_tokens": output // 2},
    }
    for usage in (chat, responses, anthropic):
        assert tokens_in(usage) == (fresh, output, reads, writes)


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 8, "total_tokens": 8}, (8, 0, 0, 0)),
        ({"prompt_tokens": 8, "completion_tokens": 5, "total_tokens": 13}, (8, 5, 0, 0)),
        ({"prompt_tokens": 8, "completion_tokens": 5, "total_tokens": 113}, (8, 105, 0, 0)),
    ],
)
def test_embeddings_and_reasoning_that_only_the_total_shows_are_counted(usage, expected):
    assert tokens_in(usage) == expected


def test_a_run_that_its_agent_missed_is_priced_for_its_day_charged_and_counted_once(org, other_org):
    job, finance = Job(org, agent=org.agent(cost_profile="batch")), org.person("finance")
    add_rate(org, model=None, cost_profile="batch", effective_from=LONG_AGO)
    add_rate(org, model=None, cost_profile="batch", input_per_1k="50")
    budget = org.admin.post("/budgets", scope="task", subject_id=job.task_id, limit="10")
    report = run(input_tokens=2000)
    missed = {"agent_id": job.agent.id, "task_id": job.task_id, "reason": "Invoiced", **report}

    entry = finance.post("/usage", day=days_ago(3), **missed)

    assert (entry["cost"], entry["revenue"], entry["created_by"]) == ("2.00", "6.00", finance.id)
    assert entry["used_at"].startswith(days_ago(3))
    eventually(lambda: org.admin.get(f"/budgets/{budget['id']}")["spent"] == "2.00")
    assert finance.post("/usage", day=days_ago(3), **missed) == entry
    assert job.spend(**report)["cost"] == "2.00"
    for who, wrong, code in [
        (finance, {"input_tokens": 1}, "idempotency_conflict"),
        (finance, {"day": days_ago(-2)}, "invalid_input"),
        (finance, {"agent_id": finance.id}, "invalid_input"),
        (other_org.admin, {}, "not_found"),
        (job.agent, {}, "forbidden"),
    ]:
        with refused(code):
            who.post("/usage", **{"day": days_ago(3)} | missed | wrong)
    assert job.entries() == [entry]


def test_a_new_currency_never_renames_recorded_amounts_unasked(org):
    add_rate(org)
    org.admin.patch("/settings/organization", currency="EUR")
    Job(org).spend()

    with refused("conflict", "relabel_amounts"):
        org.admin.patch("/settings/organization", currency="JPY")

    assert org.admin.patch("/settings/organization", currency="eur", name="Same")["name"] == "Same"
    changed = org.admin.patch("/settings/organization", currency="GBP", relabel_amounts=True)
    assert changed["currency"] == "GBP"


def test_cached_tokens_are_priced_once_and_never_at_zero(org):
    job = Job(org)
    usage = {
        "prompt_tokens": 3000,
        "completion_tokens": 0,
        "prompt_tokens_details": {"cached_tokens": 2000},
    }
    add_rate(org)
    assert job.spend(usage=usage)["cost"] == "3.00"
    assert job.spend(input_tokens=0, cache_write_tokens=1000)["cost"] == "1.00"

    add_rate(org, cache_read_per_1k="0.1", cache_write_per_1k="1.25", sell_cache_read_per_1k="0.5")
    assert job.spend(usage=usage)["cost"] == "1.20"
    assert job.spend(input_tokens=0, cache_write_tokens=1000)["cost"] == "1.25"
    assert [entry["revenue"] for entry in job.entries()] == ["9.00", "3.00", "4.00", "3.00"]


def test_no_digit_is_lost(org):
    job = Job(org)
    add_rate(org, input_per_1k="999999.999999999999", sell_per_1k=None, markup_percent="0.0001")

    assert job.spend(input_tokens=999_999_999)["cost"] == "999999998999.999999000000001"
    assert job.report()["margin"] == "999999.998999999999000000001"


def test_a_run_counts_once_however_often_it_is_reported(org):
    job = Job(org)
    add_rate(org)

    answers = at_once([lambda: job.spend(run_id="one")] * 8)
    with refused("idempotency_conflict", "output_tokens"):
        job.spend(run_id="one", output_tokens=1)

    assert {answer["cost"] for answer in answers} == {"1.00"}
    assert job.report()["agent_cost"] == "1.00"
    Job(org, project_id=job.project_id).spend(run_id="one")
    assert job.report()["agent_cost"] == "2.00"


def test_a_report_with_an_idempotency_key_is_replayed(org):
    agent, report = org.agent(), run()
    add_rate(org)

    first = agent.post("/costs", **report, idempotency_key="key")

    assert agent.post("/costs", **report, idempotency_key="key") == first
    assert agent.get("/costs")["cost"] == "1.00"


def test_bad_figures_are_refused_and_change_no_total(org):
    job = Job(org)
    add_rate(org)
    too_many_cached = {"cached_tokens": 2}
    mistakes = [
        {"input_tokens": -1},
        {"input_tokens": 10**12},
        {"input_tokens": 1.5},
        {"input_tokens": "many"},
        {"input_tokens": True},
        {"output_tokens": None},
        {"cost": "0"},
        {"model": " "},
        {"usage": {}},
        {"usage": {"input_tokens": -1, "output_tokens": 1}},
        {"usage": {"input_tokens": 1, "output_tokens": 1}, "input_tokens": 5},
        {"usage": {"input_tokens": 1, "output_tokens": 1, "input_tokens_details": too_many_cached}},
    ]
    for mistake in mistakes:
        with refused("invalid_input"):
            job.spend(**mistake)

    assert job.entries() == []


def test_a_cost_is_recorded_after_the_claim_has_ended_but_not_on_anothers_claim(org):
    job = Job(org)
    add_rate(org)
    job.agent.tool("release_task", claim_id=job.claim_id)

    assert job.spend()["cost"] == "1.00"
    with refused("not_found"):
        org.agent().tool("report_cost", claim_id=job.claim_id, **run())
    assert job.report()["agent_cost"] == "1.00"


def test_an_agent_on_a_zero_rate_still_meets_its_token_limit(org):
    job = Job(org, agent=org.agent(limits={"max_tokens_per_day": 1500}))
    add_rate(org, input_per_1k="0", output_per_1k="0")

    answers = [job.spend(), job.spend()]

    assert [(a["cost"], a["verdict"]) for a in answers] == [("0.00", "continue"), ("0.00", "stop")]
    assert job.report()["unpriced"] == 0


def test_an_agent_sees_its_own_cost_and_never_revenue(org):
    job = Job(org)
    add_rate(org, sell_per_1k="77.77")
    Job(org, project_id=job.project_id).spend()

    answer, own = job.spend(), job.agent.get("/costs", by="task")

    assert (own["cost"], [line["key"] for line in own["lines"]]) == ("1.00", [job.task_id])
    assert "77.77" not in f"{answer} {own}"
    for path in ("/usage", "/spend", "/reports/portfolio", "/exports/usage.csv", "/selling-terms"):
        with refused("forbidden"):
            job.agent.get(path)


def test_a_run_with_no_task_settles_a_hold_taken_at_the_dearest_price(org):
    agent = org.agent()
    add_rate(org, cache_write_per_1k="1.25")
    budget = org.admin.post("/budgets", scope="agent_month", subject_id=agent.id, limit="10")

    def spent_and_held():
        now = org.admin.get(f"/budgets/{budget['id']}")
        return Decimal(now["spent"]), Decimal(now["held"])

    hold = agent.post("/holds", model="test-model", input_tokens=1000, output_tokens=1000)
    assert spent_and_held() == (0, Decimal("3.25"))
    agent.post("/costs", **run(hold_id=hold["hold_id"]))
    assert spent_and_held() == (1, 0)


def test_the_ledger_refuses_any_change(stack):
    for change in ("UPDATE ledger SET cost = 0", "DELETE FROM ledger", "TRUNCATE ledger"):
        with pytest.raises(asyncpg.RaiseError, match="append-only"):
            stack.sql("billing", change)


@pytest.mark.slow
def test_no_cost_is_lost_while_tasks_and_governance_do_not_answer(org):
    known, unknown = Job(org), Job(org)
    add_rate(org)
    known.spend(input_tokens=0)
    budgets = [
        org.admin.post("/budgets", scope="task", subject_id=job.task_id, limit="10")["id"]
        for job in (known, unknown)
    ]
    # As if the event that tells of this task had not come yet.
    forget = "DELETE FROM copies WHERE id = $1 RETURNING id"
    eventually(lambda: org.stack.sql("billing", forget, unknown.task_id))
    pids = org.stack.pids("tasks") + org.stack.pids("governance")

    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        answers = at_once([known.spend, unknown.spend])
        meterings = [
            ask_as(unknown.agent, READ_METERING, task_id=unknown.task_id, claim_number=number)
            for number in (1, 2)
        ]
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)

    assert [(a["cost"], a["verdict"]) for a in answers] == [("1.00", "stop"), (None, "stop")]
    assert [each["is_metered"] for each in meterings] == [True, False]
    eventually(lambda: [org.admin.get(f"/budgets/{id}")["spent"] for id in budgets] == ["1.00"] * 2)
    assert unknown.report()["agent_cost"] == "1.00"
