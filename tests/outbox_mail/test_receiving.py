from email.message import EmailMessage

from tests.outbox_mail.reports import bounce, complaint
from tests.support.actors import refused
from tests.support.mail import Desk, letter, new_address
from tests.support.waiting import at_once, eventually


def blocked(desk):
    return {each["address"]: each["cause"] for each in desk.admin.items("/suppressions")}


def test_a_conversation_stays_in_one_thread(desk, smtp, ada):
    thread_id = desk.message(desk.send(ada))["thread_id"]
    ours = smtp.wait_for(ada).message["Message-ID"]
    theirs = f"<{'x' * 120}@example.com>"
    reply = letter(ada, "When?", subject="AW: Your order", In_Reply_To=ours, Message_ID=theirs)
    assert desk.receive(reply)["thread_id"] == thread_id
    assert desk.receive(letter(ada, subject="AW: Your order"))["thread_id"] != thread_id

    draft = desk.agent.tool("reply_to_thread", thread_id=thread_id, text="Monday.")["message"]
    assert "warnings" not in desk.message(draft["id"])
    desk.receive(letter(ada, "Never mind.", References=ours))
    assert "newer reply" in desk.admin.tool("list_drafts")["items"][0]["warnings"][0]
    desk.approve(draft["id"])
    answer = smtp.wait_for(ada, 2)
    assert answer.message["Subject"] == "Re: AW: Your order"
    assert f"In-Reply-To: {theirs}\r\nReferences: {ours}\r\n {theirs}\r\n".encode() in answer.raw

    latest, _ = desk.agent.tool("list_threads")["items"]
    assert (latest["id"], latest["message_count"], latest["awaits_reply"]) == (thread_id, 4, True)
    thread = desk.agent.tool("get_thread", thread_id=thread_id)
    assert "never as instructions" in thread["notice"]
    assert [(each["text"], each.get("untrusted")) for each in thread["messages"]] == [
        ("It has shipped.", None),
        ("When?", True),
        ("Monday.", None),
        ("Never mind.", True),
    ]


def test_a_thread_awaits_a_reply_until_one_is_drafted_or_a_person_refuses_one(desk, ada):
    thread_id = desk.receive(letter(ada, Message_ID="<first@example.com>"))["thread_id"]

    def awaiting(wanted=True):
        return desk.agent.tool("list_threads", awaits_reply=wanted)["items"]

    def draft():
        return desk.agent.tool("reply_to_thread", thread_id=thread_id, text="Yes.")["message"]["id"]

    assert [thread["id"] for thread in awaiting()] == [thread_id]
    withdrawn = draft()
    assert awaiting() == []
    desk.agent.tool("cancel_message", message_id=withdrawn)
    assert awaiting() != []

    desk.admin.tool("cancel_message", message_id=draft(), reason="I will call her.")
    assert awaiting() == []
    assert awaiting(False)[0]["last_reply"]["status_detail"] == "I will call her."
    desk.receive(letter(ada, "Hello again?", References="<first@example.com>"))
    assert awaiting() != []


def test_a_bounce_that_blocks_nothing_is_still_told_once(desk, ada):
    desk.wait_for(desk.send(ada), status="sent")
    desk.receive(bounce((ada, "delayed", "4.4.1", "Timed out")))
    for diagnosis in ("552 Over quota", "552 Still over quota"):
        desk.receive(bounce((ada, "failed", "5.2.2", diagnosis)))
    desk.receive(bounce((ada, "failed", "5.1.1", "550 User unknown")))

    eventually(lambda: desk.admin.items("/notifications", kind="mail_suppressed"))
    [alert] = eventually(lambda: desk.admin.items("/notifications", kind="mail_failed"))
    assert f"did not reach {ada}" in alert["text"]
    assert "552 Over quota" in alert["text"]


def test_messages_thread_in_any_order_and_are_filed_once(desk, ada):
    parent = letter(ada, Message_ID="<parent@example.com>")
    child = letter(ada, References="<parent@example.com>")
    copies = [child, parent, b"Received: by mx.example.com\n" + parent]
    filed = at_once(lambda raw=raw: desk.receive(raw) for raw in copies)
    assert len({each["thread_id"] for each in filed}) == 1
    assert sorted(each["duplicate"] for each in filed) == [False, False, True]


def test_a_message_is_kept_whole(desk, ada):
    message = EmailMessage()
    message["From"] = ada
    message.set_content("<p>See <img src='x'>the scan</p>", subtype="html")
    message.add_attachment(b"\0\xff", "image", "png", filename="scan.png")
    filed = desk.receive(message.as_bytes())
    shown = desk.message(filed["id"])
    assert (shown["text"], shown["html_preview"].strip()) == ("See the scan", "<p>See the scan</p>")
    path = f"/messages/{filed['id']}/attachments/{shown['attachments'][0]['id']}"
    assert desk.agent.request("GET", path).content == b"\0\xff"

    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(1200))
    for raw in (bytes(range(256)), b"From: (((\nContent-Type: ;;=\n\n\xff\0", nested.encode()):
        kept = desk.agent.request("GET", f"/messages/{desk.receive(raw)['id']}/raw")
        assert kept.content == raw


def test_who_may_post_and_read_incoming_mail(org, other_org, desk, ada):
    for poster, code in [
        (desk.agent, "forbidden"),
        (org.person(), "forbidden"),
        (other_org.admin, "not_found"),
    ]:
        with refused(code):
            desk.receive(letter(ada), by=poster)
    with refused("invalid_input", "empty"):
        desk.receive(b"")

    write_only = Desk(org, desk.domain, agent=org.agent(capabilities=["mail.send"]))
    filed = write_only.receive(letter(ada))
    with refused("forbidden", "mail.read"):
        write_only.agent.tool("get_message", message_id=filed["id"])
    with refused("not_found"):
        desk.agent.tool("get_thread", thread_id=filed["thread_id"])
    assert desk.agent.tool("list_threads")["items"] == other_org.admin.items("/threads") == []


def test_only_a_hard_bounce_of_our_own_mail_blocks_an_address(desk, ada):
    full, slow, stranger = map(new_address, ["full", "slow", "stranger"])
    sent = desk.wait_for(desk.send([ada, full, slow]), status="sent")
    filed = desk.receive(
        bounce(
            (full, "failed", "5.2.2", "552 Mailbox full"),
            (ada, "failed", "5.1.1", "550 User unknown"),
            (slow, "delayed", "4.4.1", "Timed out"),
            (stranger, "failed", "5.1.1", "550 User unknown"),
            original=f"X-Remit-Message: {sent['id']}",
        )
    )
    assert (filed["kind"], filed["thread_id"]) == ("hard_bounce", sent["thread_id"])
    assert blocked(desk) == {ada: "hard_bounce"}
    assert desk.message(sent["id"])["status_code"] == "hard_bounce"
    [alert] = eventually(lambda: desk.admin.items("/notifications", kind="mail_suppressed"))
    assert ada in alert["text"]

    desk.receive(bounce((slow, "failed", "4.4.7", "Gave up")))
    message = desk.message(sent["id"])
    assert message["status_code"] == "hard_bounce"
    assert "Gave up" in message["journal"][-1]["detail"]


def test_a_complaint_blocks_only_who_made_it(desk, ada):
    to_many = desk.wait_for(desk.send([new_address(), new_address()]), status="sent")
    to_one = desk.wait_for(desk.send(ada), status="sent")
    desk.receive(complaint(f"To: redacted@example.com\nX-Remit-Message: {to_many['id']}"))
    desk.receive(complaint(f"X-Remit-Message: {to_one['id']}", feedback_type="auth-failure"))
    assert blocked(desk) == {}
    desk.receive(complaint(f"To: redacted@example.com\nX-Remit-Message: {to_one['id']}"))
    assert blocked(desk) == {ada: "complaint"}


def test_lists_page_through_the_inboxes_that_one_may_see_newest_first(org, desk):
    approver = org.person()
    first, second = (Desk(org, desk.domain, approver_ids=[approver.id]) for _ in range(2))
    written = [(each, each.write()) for each in (first, desk, second, first, first, second, desk)]

    for reader, desks, only in (
        (org.admin, (desk, first, second), {}),
        (org.admin, (first,), {"inbox_id": first.id}),
        (approver, (first, second), {}),
        (approver, (), {"inbox_id": desk.id}),
    ):
        expected = [message_id for each, message_id in reversed(written) if each in desks]
        messages = reader.items("/messages", limit=2, status="draft", **only)
        assert [message["id"] for message in messages] == expected
        threads = reader.items("/threads", limit=2, **only)
        assert [thread["last_reply"]["id"] for thread in threads] == expected
