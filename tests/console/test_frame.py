"""What every page and form does."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.console.support import MARKUP, Reader, fields_of, text_of

PROJECTS = "/console/projects"


def names(org):
    return [project["name"] for project in org.admin.items("/projects")]


def test_a_visitor_is_sent_to_sign_in_and_then_back(stack):
    answer = stack.http.get(f"{PROJECTS}?q=a")

    assert answer.headers["location"] == f"/sign-in?next={quote(f'{PROJECTS}?q=a', safe='')}"


def test_a_page_allows_only_its_own_script(org):
    policy = Reader(org.admin).open(PROJECTS).response.headers["content-security-policy"]

    assert "default-src 'none'; script-src 'self'; style-src 'self';" in policy


def test_a_form_needs_its_sessions_token(org):
    reader, other = Reader(org.admin), Reader(org.admin)

    reader.send(other.open(PROJECTS), PROJECTS, 403, name="Forged")

    assert names(org) == []


def test_a_form_sent_twice_acts_once(org):
    reader = Reader(org.admin)
    page = reader.open(PROJECTS)

    first, second = (reader.send(page, PROJECTS, name="Once") for _ in range(2))

    assert first.response.headers["location"] == second.response.headers["location"]
    assert names(org) == ["Once"]


def test_a_refused_form_keeps_what_was_typed_and_can_be_corrected(org):
    reader = Reader(org.admin)

    page = reader.send(reader.open(PROJECTS), PROJECTS, 422, name=" ", brief=MARKUP)

    form = page.find("form", action=PROJECTS, method="post")
    assert fields_of(form)["brief"] == [MARKUP]
    field = form.find(attrs={"aria-invalid": "true"})
    assert field["name"] == "name"
    assert text_of(page.find(id=field["aria-describedby"]))
    reader.send(page, PROJECTS, name="Mended")
    assert names(org) == ["Mended"]


@pytest.mark.parametrize(
    ("path", "name", "typed", "cause"),
    [
        ("/console/ci", "sha", "main", "Give a commit id"),
        ("/console/agents", "search", "w" * 201, "Use at most 200 characters"),
        ("/console/audit", "to", "0027-01-01", "Enter a year from 2000"),
        ("/console/money", "from", "2001-01-01", "Choose a period of ten years at most"),
        ("/console/money/statements/new", "to", "0027-01-01", "Enter 2000-01-01 or later"),
    ],
)
def test_a_refused_filter_stays_as_typed_on_a_whole_page(org, path, name, typed, cause):
    page = Reader(org.admin).open(f"{path}?{name}={typed}")

    field = page.select_one("[data-filters] [aria-invalid]")
    assert (field["name"], field["value"]) == (name, typed)
    assert text_of(page.find(id=field["aria-describedby"])).startswith(cause)
    assert not page.select(".missing")


def test_a_filter_without_a_field_is_named_and_no_export_goes_without_its_filter(org):
    reader = Reader(org.admin)

    assert "shown without “x1”" in text_of(reader.open("/console/audit?cursor=x1").main)
    assert "Enter a year" in text_of(reader.open("/console/audit/export.csv?to=0027-01-01", 422))


def test_a_cause_is_in_a_persons_words(org):
    reader, path = Reader(org.admin), "/console/money/clients"

    page = reader.send(reader.open(path), path, 422, name=" ", email="ada at acme")

    assert [text_of(each) for each in page.select(".error")] == [
        "This is needed.",
        "Enter one e-mail address, such as ada@example.com.",
    ]


def test_an_unknown_address_gets_a_page(org):
    assert "no such page" in text_of(Reader(org.admin).open("/console/nowhere", 404).main)


def test_a_dialog_works_by_keyboard_and_signing_out_ends_the_session(org, console):
    page = console.sign_in(org.admin, PROJECTS)
    console.sees("No projects yet")

    page.keyboard.press("c")
    page.keyboard.type(MARKUP)
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    page.goto(PROJECTS)
    console.sees(MARKUP)
    console.check_accessibility()

    console.press("Sign out")
    page.goto(PROJECTS)
    expect(page.get_by_role("heading")).to_have_text("Sign in")
