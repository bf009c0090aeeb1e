"""The calibration report and spot checks."""

import random
from datetime import UTC, datetime, timedelta

from tests.proof.support import GREEN_RUN, Shop
from tests.support.actors import refused
from tests.support.waiting import eventually


def spot_checks(org):
    return [each["task_id"] for each in org.admin.items("/spot-checks")]


def test_the_report_counts_what_strict_mode_would_have_got_wrong_and_saved(org, other_org):
    shop = Shop(org, proof_mode="observe")
    for decision in ("approve", "approve", "request_changes", "request_changes"):
        shop.submitted("low", tool_output=GREEN_RUN).review(decision)
    shop.submitted("low").review("request_changes")
    shop.submitted("low", tool_output=GREEN_RUN)
    shop.submitted("critical", tool_output=GREEN_RUN).review()

    report = org.admin.get("/calibration")

    critical, low = report["lines"]
    assert (critical["method"], critical["reviewed"], critical["reviews_saved"]) == ("human", 1, 0)
    assert (low["agent_id"], low["stake"], low["method"]) == (shop.worker.id, "low", "tool_output")
    assert (low["submissions"], low["reviewed"], low["sent_back"]) == (6, 5, 3)
    assert (low["reviews_saved"], low["misses"], low["miss_rate"]) == (4, 2, 0.5)
    assert report["totals"]["submissions"] == 7
    assert [(s["agent_id"], s["suggested_trust"]) for s in report["suggestions"]] == [
        (shop.worker.id, "new")
    ]
    assert org.admin.get(f"/agents/{shop.worker.id}")["trust"] == "standard"

    org.admin.patch(f"/agents/{shop.worker.id}", trust="proven")
    assert org.admin.get("/calibration", agent_id=other_org.admin.id)["lines"] == []
    assert org.admin.get("/calibration", to="2020-01-01T00:00:00Z")["lines"] == []
    for outsider in (other_org.admin, org.person()):
        assert outsider.get("/calibration")["lines"] == []
    with refused("forbidden"):
        shop.worker.get("/calibration")


def test_more_trust_is_suggested_only_after_a_long_clean_record(org):
    shop = Shop(org, proof_mode="observe")
    for _ in range(19):
        shop.submitted("low", tool_output=GREEN_RUN).review()
    assert org.admin.get("/calibration")["suggestions"] == []

    shop.submitted("low", tool_output=GREEN_RUN).review()
    [suggestion] = org.admin.get("/calibration")["suggestions"]
    assert suggestion["suggested_trust"] == "proven"


def test_spot_checks_sample_automatic_approvals_and_feed_the_report(org):
    shop = Shop(org)
    org.admin.patch("/settings/proof", spot_check_percent=0)
    shop.submitted("low", tool_output=GREEN_RUN)
    org.admin.patch("/settings/proof", spot_check_percent=100)
    good, bad = shop.submitted("low", tool_output=GREEN_RUN), shop.awaiting_ci()
    shop.github.report(bad.sha)
    bad.await_approval()
    shop.submitted("critical").review()
    assert spot_checks(org) == [good.id, bad.id]
    assert org.person().items("/spot-checks") == []

    org.admin.post(f"/tasks/{good.id}/confirm")
    org.admin.post(f"/tasks/{bad.id}/reopen", comment="The test proves nothing.")

    assert spot_checks(org) == []
    assert [mark["kind"] for mark in good.receipt()["marks"]] == ["confirmed"]
    totals = org.admin.get("/calibration")["totals"]
    assert (totals["automatic_approvals"], totals["strict_approvals"], totals["misses"]) == (
        3,
        2,
        1,
    )


def test_a_period_counts_its_submissions_to_the_instant_across_days(org):
    shop, chance = Shop(org, proof_mode="observe"), random.Random(1)
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    instants = [midnight - timedelta(hours=6 * steps) for steps in range(1, 14)]
    move = "UPDATE submissions SET submitted_at = $2 WHERE task_id = $1"
    sent_back = chance.sample(instants, 5)
    for instant in instants:
        job = shop.submitted("low", tool_output=GREEN_RUN)
        org.stack.sql("tasks", move, job.id, instant)
        job.review("request_changes" if instant in sent_back else "approve")
    bounds = [*instants, *(each + timedelta(microseconds=1) for each in instants)]
    bounds += [datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)]

    def check():
        for _ in range(60):
            since, until = chance.choices(bounds, k=2)
            period = {"from": since.isoformat(), "to": until.isoformat()}
            totals = org.admin.get("/calibration", **period)["totals"]
            within = {each for each in instants if since <= each < until}
            expected = len(within), len(within.intersection(sent_back))
            assert (totals["submissions"], totals["misses"]) == expected, period

    check()
    not_added_up = "SELECT FROM new_tallies WHERE organization_id = $1"
    eventually(lambda: not org.stack.sql("tasks", not_added_up, org.id))
    check()
    assert org.admin.get("/calibration", to="0001-01-01T00:00:00Z")["lines"] == []
