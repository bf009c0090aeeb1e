"""From the inbox to a decision, and on to the next item."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from remit_console.frame.differences import differences
from tests.console.support import MARKUP, PHONE, Reader, fields_of, text_of
from tests.proof.support import Shop
from tests.support.work import deliver, read, review, send_back, status


@pytest.fixture
def agent(org):
    return org.agent()


@pytest.fixture
def project(org, agent):
    return org.project(agent)


def delivered(org, agent, project, content="Done.", **fields):
    deliver(agent, task_id := org.task(project, **fields), content)
    return task_id


def test_a_request_for_changes_comes_back_with_its_diff(org, agent, project, console):
    task_id = delivered(org, agent, project, "Return a book within 14 days.", title="Refunds")
    page = console.sign_in(org.admin)
    page.get_by_role("link", name="Refunds", exact=True).click()

    console.press("Request changes")
    console.sees("needs to say what must change")
    expect(page.get_by_label("Comment")).to_be_focused()
    console.fill({"Comment": "The terms say 30."})
    console.press("Request changes")
    console.sees("Sent back: Refunds")
    assert read(org, task_id)["submission"]["comment"] == "The terms say 30."

    deliver(agent, task_id, "Return a book within 30 days.")
    page.get_by_role("link", name="Refunds", exact=True).click()
    console.sees("The terms say 30.")
    expect(page.locator("del mark")).to_have_text("14")
    expect(page.locator("ins mark")).to_have_text("30")


def test_a_queue_is_worked_by_keyboard_alone(org, agent, project, console):
    first, second, third = (delivered(org, agent, project, title=name) for name in "ABC")
    page = console.sign_in(org.admin)

    def type_and_go(*keys):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)

    type_and_go("j", "Enter")
    type_and_go("j")
    type_and_go("a", "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("C")
    type_and_go("r", "N", "o", "Control+Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("A")
    # A word typed with no field in focus decides nothing.
    page.keyboard.type("and\n")
    statuses = [status(org, task_id) for task_id in (first, second, third)]
    assert statuses == ["in_review", "approved", "changes_requested"]

    type_and_go("a", "Enter")
    console.sees("Nothing waits for you")


def test_on_a_phone_the_decision_is_in_reach_and_a_double_click_decides_once(
    org, agent, project, console
):
    first, second = (delivered(org, agent, project, "Line.\n\n" * 200) for _ in range(2))
    console.page.set_viewport_size(PHONE)
    page = console.sign_in(org.admin, f"/console/reviews/{first}")
    button = page.get_by_role("button", name="Approve")
    expect(button).to_be_in_viewport()

    button.dblclick()

    expect(page).to_have_url(re.compile(second))
    assert [status(org, first), status(org, second)] == ["approved", "in_review"]


def test_a_double_click_whose_second_half_meets_the_next_item_leaves_it_undecided(
    org, agent, project, console
):
    first, second = (delivered(org, agent, project, "Line.") for _ in range(2))
    page = console.sign_in(org.admin, f"/console/reviews/{first}")
    with page.expect_navigation(url=re.compile(second)):
        console.press("Approve")

    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    assert page.locator("form.decision").get_attribute("aria-busy") is None
    assert [status(org, first), status(org, second)] == ["approved", "in_review"]


def test_a_stale_review_shows_what_changed_and_keeps_the_comment(org, agent, project):
    task_id = delivered(org, agent, project, "It costs 10 euros.")
    reader, path = Reader(org.admin), f"/console/reviews/{task_id}"
    opened = reader.open(path)
    for price in (20, 30):
        send_back(org.admin, task_id)
        deliver(agent, task_id, f"It costs {price} euros.")

    page = reader.send(opened, path, 409, decision="approve", comment="Fine by me.")

    assert "You reviewed version 1, but the latest is 3" in text_of(page.main)
    assert [text_of(mark) for mark in page.select("mark")] == ["10", "30"]
    assert fields_of(page.find("form", action=path))["comment"] == ["Fine by me."]
    assert status(org, task_id) == "in_review"
    reader.send(page, path, decision="approve")
    assert status(org, task_id) == "approved"


def test_a_review_that_someone_else_decided_says_who(org, agent, project):
    task_id = delivered(org, agent, project)
    other = org.person(name="Other Reviewer")
    org.admin.put(f"/projects/{project}/members/{other.id}")
    reader, path = Reader(org.admin), f"/console/reviews/{task_id}"
    opened = reader.open(path)
    review(other, task_id)

    page = reader.send(opened, path, 409, decision="request_changes", comment="Too long.")

    for text in ("was not recorded", "Approved by Other Reviewer", "Too long."):
        assert text in text_of(page.main)


def test_a_viewer_reads_the_work_and_cannot_decide(org, agent, project):
    task_id, viewer = delivered(org, agent, project, "The **text**."), org.person("viewer")
    org.admin.put(f"/projects/{project}/members/{viewer.id}")

    page = Reader(viewer).open(f"/console/reviews/{task_id}")

    assert page.select_one(".prose strong").text == "text"
    assert not page.main.select("form")


def test_another_organisations_work_is_not_found(org, other_org, agent, project):
    task_id = delivered(org, agent, project, title="Secret plan")

    for path in (f"/console/reviews/{task_id}", f"/console/tasks/{task_id}"):
        assert "Secret plan" not in text_of(Reader(other_org.admin).open(path, 404))


def test_an_automatic_approval_can_be_confirmed(org):
    agent = org.agent(trust="proven")
    task_id = org.task(org.project(agent, proof_mode="strict"), stake="low")
    claim_id = agent.post("/claims", task_id=task_id, start=True)["claim_id"]
    part = {"kind": "markdown", "content": "Done.", "rationale": "As asked."}
    agent.tool(
        "submit_work", claim_id=claim_id, deliverables=[part], evidence={"self_attested": True}
    )
    reader, path = Reader(org.admin), f"/console/reviews/{task_id}"

    reader.send(reader.open(path), f"{path}/confirm")

    assert read(org, task_id)["proof_level"] == "human"


def test_what_speaks_against_the_work_stands_above_it(org):
    shop = Shop(org, proof_mode="observe")
    job = shop.awaiting_ci()

    def warning():
        page = Reader(org.admin).open(f"/console/reviews/{job.id}")
        return [text_of(each) for each in page.select(".callout")]

    assert "Waiting for" in warning()[0]
    shop.github.report(job.sha, "failure")
    job.await_ci("failed")
    assert "A required check did not succeed" in warning()[0]
    shop.github.report(job.sha, run_attempt=2)
    job.await_ci("passed")
    assert warning() == []


def test_a_diffs_changed_lines_are_marked_and_stay_text(org, agent, project):
    diff = f"```diff\n--- a/x\n+++ b/x\n-old\n+{MARKUP}\n same\n```\n```\n+plain\n```"
    task_id = delivered(org, agent, project, diff, source_key="SHOP-7")

    page = Reader(org.admin).open(f"/console/reviews/{task_id}")

    assert [each.text for each in page.select(".prose :is(del, ins)")] == ["-old", f"+{MARKUP}"]
    assert "SHOP-7" in text_of(page.select_one(".byline"))


def test_the_trust_page_names_the_mode_that_is_in_force(org, project):
    strict, reader = org.project(proof_mode="strict"), Reader(org.admin)

    def mode(query=""):
        return text_of(
            reader.open(f"/console/trust{query}").find(string=re.compile(" mode")).parent
        )

    assert mode() == "Observe mode, except in 1 project"
    assert mode(f"?project_id={strict}") == "Strict mode"
    assert mode(f"?project_id={project}") == "Observe mode"


def test_very_long_work_is_cut_with_a_way_to_read_the_rest(org, agent, project):
    content = "A sentence of some length.\n" * 20_000
    reader = Reader(org.admin)

    page = reader.open(f"/console/reviews/{delivered(org, agent, project, content)}")

    assert "Only the beginning is shown" in text_of(page.main)
    assert len(page.response.content) < 200_000
    assert reader.request("GET", page.select_one("[href*='/files/']")["href"]).text == content


@given(*[st.lists(st.text("ab c", max_size=6), min_size=1, max_size=5).map("\n".join)] * 2)
def test_a_diff_holds_both_texts(before, after):
    def without(kind):
        kept = (line for line in differences(before, after) if line.kind != kind)
        return "\n".join("".join(piece for piece, _ in line.pieces) for line in kept)

    expected = ("", "") if before == after else (before, after)
    assert (without("added"), without("removed")) == expected


def test_a_diff_too_long_to_show_says_so():
    before, after = ("\n".join(f"{word} {n}" for n in range(50_000)) for word in ("old", "new"))

    lines = differences(before, after)

    assert (len(lines), lines[-1].kind) == (1001, "cut")
