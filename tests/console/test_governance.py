"""Policies, CI connectors and the audit log."""

from playwright.sync_api import expect

from tests.console.support import Reader, text_of
from tests.runner.support import remit
from tests.support.actors import refused
from tests.support.ci import GitHub, new_sha
from tests.support.waiting import eventually
from tests.support.work import claim


def test_a_policy_is_replayed_then_saved_and_denies(org, console):
    agent = org.agent()
    project = org.project(agent)
    claim(agent, org.task(project, title="The old contract", labels=["legal"]))
    rule = {"effect": "deny", "when": {"label": "legal", "transition": "claim"}}
    eventually(lambda: org.admin.post("/policies/replay", **rule)["changed"])
    console.sign_in(org.admin, "/console/policies")

    console.follow("New policy")
    fields = {"Name": "No legal work", "Effect": "Deny the step", "Step": "Claim", "Label": "legal"}
    console.fill(fields)
    console.press("Replay")
    console.sees("It would have denied 1 step in 1 task")
    console.sees("The old contract")
    assert org.admin.items("/policies") == []
    console.press("Save policy")

    console.sees("at claim, labelled legal")
    with refused("policy_denied", "No legal work"):
        claim(agent, org.task(project, labels=["legal"]))


def test_backpressure_and_required_proof_are_set(org):
    project, reader = org.project(), Reader(org.admin)
    limits, proof = "/console/policies/backpressure", "/console/policies/proof"

    reader.send(reader.open(limits), f"{limits}/{project}", review_limit="3")
    reader.send(reader.open(proof), proof, mode="strict", **{"required.low.new": "human"})

    assert org.admin.get(f"/projects/{project}")["review_limit"] == 3
    saved = org.admin.get("/settings/proof")
    assert (saved["mode"], saved["required"]["low"]["new"]) == ("strict", "human")


def test_a_ci_connector_is_created_and_its_first_event_appears(org, console):
    page = console.sign_in(org.admin, "/console/ci")

    fields = {"CI system": "Any other", "Its name": "jenkins", "Repository": "shop/web"}
    console.submit("New connector", fields, "Create connector")
    console.sees("No event yet")
    shown = {
        "REMIT_CI_SECRET": console.secret(),
        "REMIT_CI_URL": page.locator("pre", has_text=org.stack.url).inner_text(),
    }
    report = ("ci", "report", "--verdict", "success", "--sha", new_sha(), "--check", "tests")
    assert remit(org.admin, *report, **shown).returncode == 0

    console.sees("Result stored")
    console.follow("CI")
    expect(page.get_by_role("row", name="tests shop/web")).to_contain_text("Success")


def test_ci_results_are_found_by_the_start_of_a_commit_id(org):
    github, reader = GitHub(org), Reader(org.admin)
    for sha in ("abcd" + "f" * 36, "abce" + "0" * 36):
        github.report(sha)

    def found(typed):
        return [each.text for each in reader.open(f"/console/ci?sha={typed}").select("td code")]

    assert found("ABCD") == found("abcdffffff") == found("abcd" + "f" * 36) == ["abcdffffff"]
    assert found("abcf") == []


def test_a_connector_shows_a_bad_signature_until_its_secret_is_replaced(org):
    github, reader = GitHub(org), Reader(org.admin)
    path, github.secret = f"/console/ci/{github.id}", "the-one-that-github-really-has"
    with refused("unauthenticated"):
        github.report(new_sha())
    page = reader.open(path)
    assert "Bad signature " in text_of(page.main)

    reader.send(page, f"{path}/rotate", secret=github.secret)

    github.report(new_sha())
    assert "Result stored" in text_of(reader.open(path).main)


def test_the_audit_log_is_filtered_verified_and_exported(org):
    org.project(name="Shop")
    eventually(lambda: org.admin.items("/audit", type="project.created"))
    reader = Reader(org.admin)

    page = reader.open("/console/audit?type=project.created")

    assert ["Shop" in text_of(row) for row in page.select("tbody tr")] == [True]
    export = reader.request("GET", page.select_one("a[href*='export.csv']")["href"])
    assert len(export.text.splitlines()) == 2
    assert (
        "intact" in reader.send(page, "/console/audit/verification").response.headers["set-cookie"]
    )
