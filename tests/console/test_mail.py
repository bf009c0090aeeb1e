"""Drafts, and the set-up behind them."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.console.support import Reader, text_of
from tests.support.mail import Desk, new_address, own_domain
from tests.support.waiting import eventually


@pytest.fixture
def desk(org, smtp):
    return Desk(org, own_domain(org, smtp)["domain"])


def test_a_draft_is_corrected_and_approved_and_the_next_one_opens(org, desk, smtp, console):
    recipient = new_address()
    desk.write(recipient, subject="First", text="Every book is free.")
    second = desk.write(subject="Second")
    page = console.sign_in(org.admin)

    page.get_by_role("link", name="First").click()
    console.press("Edit")
    console.fill({"Text": "Postage is free."})
    console.press("Save")
    console.sees("It still waits")
    console.press("Approve and send")

    expect(page.get_by_role("heading", level=1)).to_have_text("Second")
    [mail] = eventually(lambda: smtp.sent_to(recipient))
    assert mail.text.strip() == "Postage is free."
    console.press("Refuse")
    console.fill({"Reason": "Wrong customer."})
    console.press("Do not send it")
    desk.wait_for(second, status="cancelled", status_detail="Wrong customer.")


def test_a_stale_draft_is_not_sent_and_shows_what_changed(org, desk):
    message_id = desk.write(text="Please pay 10 euros.")
    reader, path = Reader(org.admin), f"/console/mail/messages/{message_id}"
    opened = reader.open(path)
    desk.agent.tool("update_draft", message_id=message_id, text="Please pay 900 euros.")

    page = reader.send(opened, f"{path}/approve", 409)

    assert "changed while you were reading" in text_of(page.main)
    assert [text_of(mark) for mark in page.select("mark")] == ["10", "900"]
    assert desk.message(message_id)["status"] == "draft"


def test_no_part_of_a_draft_is_hidden(org, desk):
    html = '<p style="display:none">Hidden words</p><img src="https://example.com/seen.png">'
    message_id = desk.write(cc=["cc@example.com"], reply_to="other@example.com", html=html)

    page = Reader(org.admin).open(f"/console/mail/messages/{message_id}")

    for text in ("cc@example.com", "other@example.com", "seen.png"):
        assert text in text_of(page.main)
    assert text_of(page.select_one(".inert")) == "Hidden words"
    assert not page.main.select("img, [style]")


def test_a_domain_is_proved_and_gets_an_inbox_with_business_hours(org, smtp):
    reader, agent, name = Reader(org.admin), org.agent(), f"{org.id[4:]}.example"
    domains, inboxes = "/console/mail/domains", "/console/mail/inboxes"

    reader.send(reader.open(domains), domains, domain=name)
    [domain] = org.admin.items("/mail-domains")
    assert domain["records"][0]["value"] in text_of(reader.open(domains).main)
    smtp.dns.publish(domain)
    reader.send(reader.open(domains), f"{domains}/{domain['id']}/verify")
    made = reader.send(reader.open(inboxes), inboxes, address=f"a@{name}", agent_id=agent.id)
    path = made.response.headers["location"]
    reader.send(reader.open(path), path, has_hours="on", **{"business_hours.end": "12:00"})

    [inbox] = org.admin.items("/inboxes")
    assert (inbox["own_domain"], inbox["business_hours"]["end"]) == (True, "12:00")


def test_a_blocked_address_is_found_by_any_part_or_as_a_mail_program_copies_it(org):
    for address in ("ada@example.com", "bob@shop.example"):
        org.admin.post("/suppressions", address=address)
    reader = Reader(org.admin)

    def found(typed):
        page = reader.open(f"/console/mail/suppressions?{urlencode({'search': typed})}")
        assert not page.select(".missing, .error"), typed
        return [text_of(row.td) for row in page.select("tbody tr")]

    for typed in (" ADA", "ada@", "@example.com", "ada@example.c", "Ada L <Ada@example.com>"):
        assert found(typed) == ["ada@example.com"], typed
    assert found("example") == ["bob@shop.example", "ada@example.com"]
    assert found("%") == found("eve@example.com") == []


def test_an_address_is_blocked_and_the_block_lifted(org):
    reader, path = Reader(org.admin), "/console/mail/suppressions"

    reader.send(reader.open(path), path, address="no@example.com")
    [block] = org.admin.items("/suppressions")
    reader.send(reader.open(path), f"{path}/{block['id']}/lift")

    assert org.admin.items("/suppressions") == []
