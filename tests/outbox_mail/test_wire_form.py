"""What a mail program reads is what the approver read."""

import email
import email.policy
import gc
from email.headerregistry import BaseHeader

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from remit_outbox_mail.headers import checked_line
from remit_outbox_mail.sending.compose import compose

SENDER = "desk@example.com"
PIECES = [
    *' ,"\\():;.',
    "=?",
    "?=",
    "boss@example.com",
    "<x>",
    "Grüße",
    "注文",
    "😀" * 20,
    "x" * 70,
]
ROW = {
    "id": "msg_1",
    "header_id": "<msg_1@example.com>",
    "reference_ids": [],
    "sender": SENDER,
    "sender_name": None,
    "to": ["ada@example.com"],
    "cc": [],
    "reply_to": None,
    "subject": "Hello",
    "text": "Hello.",
    "html": None,
    "attachments": [],
}
lines = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


def arrived(attached=(), **fields):
    raw = compose(ROW | fields, attached, None)
    assert raw.isascii()
    assert max(map(len, raw.splitlines())) <= 998
    return email.message_from_bytes(raw, policy=email.policy.default)


def accepted(line):
    try:
        return checked_line(line)
    except ValueError:
        return None


@settings(max_examples=150)
@given(lines, lines)
@example(f"boss@example.com, {'x' * 70},", "x" * 70)
def test_a_name_adds_no_address_and_a_subject_stays_as_written(name, subject):
    name, subject = accepted(name[:200]), accepted(subject[:500])
    assume(name and subject)
    message = arrived(sender_name=name, subject=subject)
    assert [each.addr_spec for each in message["From"].addresses] == [SENDER]
    assert message["Subject"] == subject


def test_long_addresses_stay_whole():
    addresses = [f"{'a' * 64}{number}@{'b' * 60}.example.com" for number in range(50)]
    message = arrived(to=addresses, reply_to=addresses[0])
    assert [each.addr_spec for each in message["To"].addresses] == addresses
    assert dict(message.raw_items())["Reply-To"] == addresses[0]


def test_a_text_file_names_its_character_set_only_if_it_is_known():
    files = [{"name": "prices.csv", "content_type": "text/csv"}] * 2
    message = arrived(["Größe".encode(), "Größe".encode("cp1252")], attachments=files)
    known, unknown = message.iter_attachments()
    assert known.get_content() == "Größe"
    assert unknown.get_content_charset() is None
    assert unknown.get_payload(decode=True) == "Größe".encode("cp1252")


def test_composing_makes_no_new_classes():
    """A service collects seldom, so they would pile up for hundreds of messages."""
    row = ROW | {"html": "<p>Hello.</p>"}
    compose(row, [], None)
    gc.collect()
    before = len(BaseHeader.__subclasses__())

    compose(row, [], None)

    assert len(BaseHeader.__subclasses__()) <= before
