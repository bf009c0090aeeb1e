"""Reads as much as can be read of a raw message, however broken it is."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email import message_from_bytes
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.parser import BytesHeaderParser
from email.policy import Compat32
from email.utils import getaddresses
from itertools import islice
from typing import Any

from remit_outbox_mail import markup
from remit_outbox_mail.headers import MAX_SUBJECT_LENGTH, as_line

_MAX_TEXT_CHARACTERS = 100_000
_MAX_HEADER_CHARACTERS = 8000
_MAX_ATTACHMENTS = 50
_MAX_PARTS = 200
_MAX_DEPTH = 30
# Printable ASCII only, since a reply quotes these in its own headers.
_HEADER_ID = re.compile(r"<[!-;=?-~]{1,250}>")


@dataclass(frozen=True)
class File:
    name: str
    content_type: str
    content: bytes


@dataclass(frozen=True)
class Incoming:
    raw: bytes
    mime: Message
    parts: list[Message]
    # The same for two deliveries of one message, whatever the servers on the way added.
    digest: str
    sender: str
    sender_name: str | None
    to: list[str]
    cc: list[str]
    reply_to: str | None
    subject: str
    header_id: str | None
    reference_ids: list[str]
    text: str
    html: str | None
    files: list[File]


class _ShortHeaders(Compat32):
    """Reading a header's parameters takes time in the square of its length."""

    def header_fetch_parse(self, name: str, value: str) -> Any:
        return super().header_fetch_parse(name, value[:2000])


def mime_of(raw: bytes) -> Message:
    try:
        return message_from_bytes(raw, policy=_ShortHeaders())
    except RecursionError, ValueError, TypeError, LookupError:
        return BytesHeaderParser(policy=_ShortHeaders()).parsebytes(raw)


def parse(raw: bytes) -> Incoming:
    raw = raw.removeprefix(b"\xef\xbb\xbf").lstrip()
    raw = raw if b"\n" in raw else raw.replace(b"\r", b"\n")
    mime = mime_of(raw)
    parts = list(islice(_leaves(mime), _MAX_PARTS))
    texts, htmls, files = _sorted_parts(parts)
    html = markup.within_limit("\n".join(htmls)) or None
    text = "\n".join(texts).strip() or (html and markup.words_of(html)) or ""
    if len(text) > _MAX_TEXT_CHARACTERS:
        text = f"{text[:_MAX_TEXT_CHARACTERS]}\n{markup.CUT_NOTICE}"

    sender_name, sender = next(iter(_addresses(mime, "From")), ("", ""))
    _, reply_to = next(iter(_addresses(mime, "Reply-To")), ("", ""))
    header_id = next(iter(_header_ids(mime, "Message-ID")), None)
    references = [*_header_ids(mime, "References"), *_header_ids(mime, "In-Reply-To")]
    subject = header(mime, "Subject")[:MAX_SUBJECT_LENGTH]
    essence = f"{header_id} {sender} {subject} {text}".encode() if header_id else raw
    return Incoming(
        raw=raw,
        mime=mime,
        parts=parts,
        digest=hashlib.sha256(essence).hexdigest(),
        sender=sender,
        sender_name=sender_name or None,
        to=[address for _, address in _addresses(mime, "To")],
        cc=[address for _, address in _addresses(mime, "Cc")],
        reply_to=reply_to if reply_to and reply_to.lower() != sender.lower() else None,
        subject=subject,
        header_id=header_id,
        reference_ids=list(dict.fromkeys(references)),
        text=text,
        html=html,
        files=files[:_MAX_ATTACHMENTS],
    )


def header(part: Message, name: str) -> str:
    """Decoded, on one line, and empty if it is missing."""
    return _decoded(_undecoded(part, name))


def _leaves(part: Message, depth: int = 0) -> Iterator[Message]:
    """An enclosed message counts as one part."""
    if part.get_content_maintype() == "multipart" and part.is_multipart() and depth < _MAX_DEPTH:
        for child in part.get_payload():
            if isinstance(child, Message):
                yield from _leaves(child, depth + 1)
    else:
        yield part


def text_of(part: Message) -> str:
    return _to_text(_content_of(part), part.get_content_charset()).replace("\r\n", "\n")


def _sorted_parts(parts: list[Message]) -> tuple[list[str], list[str], list[File]]:
    texts, htmls, files = [], [], []
    for part in parts:
        content_type = part.get_content_type()
        name = _decoded(_storable(part.get_filename() or ""))[:200]
        is_file = name or part.get_content_disposition() == "attachment"
        # A multipart whose boundary is broken has no parts, and is shown as it stands.
        if not is_file and content_type.startswith(("text/plain", "multipart/")):
            texts.append(text_of(part))
        elif not is_file and content_type == "text/html":
            htmls.append(text_of(part))
        else:
            content_type = as_line(_storable(content_type))[:100]
            files.append(File(name or "unnamed", content_type, _content_of(part)))
    return texts, htmls, files


def _content_of(part: Message) -> bytes:
    content = part.get_payload(decode=True)
    if isinstance(content, bytes):
        return content
    try:
        enclosed = [each for each in part.get_payload() or [] if isinstance(each, Message)]
        return b"\n".join(each.as_bytes() for each in enclosed)
    except Exception:  # Writing broken MIME out again fails in many ways. The raw message has it.
        return b""


def _to_text(content: bytes, charset: str | None) -> str:
    from bs4.dammit import UnicodeDammit

    declared = [charset] if charset else []
    decoded = UnicodeDammit(content, known_definite_encodings=declared, user_encodings=["utf-8"])
    return _storable(decoded.unicode_markup or "")


def _storable(text: str) -> str:
    return text.replace("\0", "").encode(errors="replace").decode()


def _undecoded(part: Message, name: str) -> str:
    values = [str(value) for key, value in part.raw_items() if key.lower() == name.lower()]
    joined = ", ".join(values)[:_MAX_HEADER_CHARACTERS]
    if not joined.isascii():
        joined = _to_text(joined.encode(errors="surrogateescape"), part.get_content_charset())
    return " ".join(joined.split())


def _decoded(value: str) -> str:
    try:
        pieces = decode_header(value) if value.isascii() else [(value, None)]
    except HeaderParseError:
        pieces = [(value, None)]
    texts = [_to_text(each, code) if isinstance(each, bytes) else each for each, code in pieces]
    return as_line("".join(texts))


def _addresses(mime: Message, name: str) -> list[tuple[str, str]]:
    try:
        pairs = getaddresses([_undecoded(mime, name)])
    except RecursionError:
        return []
    return [(_decoded(name)[:200], as_line(address)[:320]) for name, address in pairs if address]


def _header_ids(mime: Message, name: str) -> list[str]:
    return _HEADER_ID.findall(_undecoded(mime, name))
