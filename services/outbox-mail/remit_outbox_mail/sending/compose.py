"""A message's wire form."""

from collections.abc import Sequence
from email import policy
from email.header import Header
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.utils import formataddr, formatdate
from functools import lru_cache

from asyncpg import Record

from remit_outbox_mail.sending.dkim_keys import Signer


class _Headers(HeaderRegistry):
    # The library makes a class for each header that it reads, and only a collection frees those.
    __getitem__ = lru_cache(HeaderRegistry.__getitem__)


# Pure ASCII passes every server unchanged, which keeps a signature good.
_SEVEN_BIT = policy.SMTP.clone(cte_type="7bit", refold_source="none", header_factory=_Headers())
_FOLD = "\r\n "


def new_message(sender: str, sender_name: str | None, header_id: str, subject: str) -> EmailMessage:
    """Headers are set raw. In folding a long one, the library drops a name's quotes, which lets it
    pass for further addresses, and encodes ids and addresses, which nothing then matches."""
    message, name = EmailMessage(_SEVEN_BIT), sender_name or ""
    if name.isascii():
        message.set_raw("From", formataddr((name, sender)))
    else:
        message.set_raw("From", f"{_encoded('From', name)}{_FOLD}<{sender}>")
    message.set_raw("Subject", subject if subject.isascii() else _encoded("Subject", subject))
    message.set_raw("Message-ID", header_id)
    message["Date"] = formatdate(usegmt=True)
    return message


def wire_form(message: EmailMessage, signer: Signer | None) -> bytes:
    content = message.as_bytes()
    return signer.signature_for(content) + content if signer else content


def compose(row: Record, attached: Sequence[bytes], signer: Signer | None) -> bytes:
    message = new_message(row["sender"], row["sender_name"], row["header_id"], row["subject"])
    references = row["reference_ids"]
    headers = {
        "To": f",{_FOLD}".join(row["to"]),
        "Cc": f",{_FOLD}".join(row["cc"]),
        "Reply-To": row["reply_to"],
        "In-Reply-To": references and references[-1],
        "References": _FOLD.join(references),
        # Some relays replace the Message-ID. A bounce is then matched by this.
        "X-Remit-Message": row["id"],
    }
    for name, value in headers.items():
        if value:
            message.set_raw(name, value)
    message.set_content(row["text"])
    if row["html"]:
        message.add_alternative(row["html"], subtype="html")
    for attachment, content in zip(row["attachments"], attached, strict=True):
        main_type, subtype = attachment["content_type"].split("/")
        # Text that names no character set is read as ASCII.
        params = {"charset": "utf-8"} if main_type == "text" and _is_utf8(content) else None
        message.add_attachment(
            content, main_type, subtype, filename=attachment["name"], params=params
        )
    return wire_form(message, signer)


def _encoded(header_name: str, text: str) -> str:
    return Header(text, "utf-8", 76, header_name).encode(linesep="\r\n")


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
