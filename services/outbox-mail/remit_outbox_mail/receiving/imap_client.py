"""Reading a mailbox by IMAP, always inside TLS, and without changing anything in it."""

import asyncio
import imaplib
import re
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import Literal

from pydantic import Field

from remit_common import outgoing
from remit_common.outgoing import OutgoingFailed
from remit_common.shapes import Input
from remit_outbox_mail.messages.checks import MAX_MAIL_BYTES
from remit_outbox_mail.settings import mail_settings, tls_context

_SILENCE_SECONDS = 15
_STEP_SECONDS = 120
_TOO_LARGE = b"This message is larger than 25 MB. It can be read in the IMAP mailbox.\r\n"
# Apart from the default pool, so that silent servers hold up no outgoing mail.
_threads = ThreadPoolExecutor(16, "imap")


class Account(Input):
    host: str = Field(pattern=r"^[A-Za-z0-9.:-]+$", max_length=253)
    port: int = Field(default=993, ge=1, le=65535)
    security: Literal["tls", "starttls"] = "tls"
    username: str = Field(pattern=r"^[^\x00-\x1f]+$", max_length=320)
    password: str = Field(pattern=r"^[^\x00-\x1f]+$", max_length=1000, repr=False)
    folder: str = Field(default="INBOX", pattern=r"^[ -~]+$", max_length=200)


class _Connection(imaplib.IMAP4):
    """On a socket that the outgoing guard opened, and bounded in what it reads in one step."""

    def __init__(self, account: Account, connected: socket.socket) -> None:
        self.allowance = MAX_MAIL_BYTES
        self._account, self._connected = account, connected
        super().__init__(account.host, account.port)

    def _create_socket(self, timeout: float | None) -> socket.socket:
        self._connected.settimeout(_SILENCE_SECONDS)
        if self._account.security == "starttls":
            return self._connected
        return tls_context().wrap_socket(self._connected, server_hostname=self._account.host)

    def read(self, size: int) -> bytes:
        self._spend(size)
        return super().read(size)

    def readline(self) -> bytes:
        line = super().readline()
        self._spend(len(line))
        return line

    def _spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise self.abort("the answer is too large")


class Mailbox:
    uid_validity: int

    def __init__(self) -> None:
        self._connection: _Connection | None = None

    async def uids_after(self, last_uid: int) -> list[int]:
        def search(imap: _Connection) -> list[int]:
            found = _checked(imap.uid("SEARCH", "UID", f"{last_uid + 1}:*"))
            uids = map(int, b" ".join(filter(None, found)).split())
            # The range always includes the last message, even one below its start.
            return sorted(uid for uid in uids if uid > last_uid)

        return await self._ask(search)

    async def message(self, uid: int) -> bytes | None:
        """None if it has been deleted since it was listed."""

        def fetch(imap: _Connection) -> bytes | None:
            answer = _checked(imap.uid("FETCH", str(uid), "(RFC822.SIZE)"))
            size = re.search(r"RFC822\.SIZE (\d+)", str(answer))
            is_too_large = bool(size and int(size[1]) > MAX_MAIL_BYTES)
            section = "(BODY.PEEK[HEADER])" if is_too_large else "(BODY.PEEK[])"
            answer = _checked(imap.uid("FETCH", str(uid), section))
            raw: bytes | None = next((each[1] for each in answer if isinstance(each, tuple)), None)
            return raw and raw + _TOO_LARGE * is_too_large

        return await self._ask(fetch)

    def log_in(self, account: Account, connected: socket.socket) -> None:
        imap = self._connection = _Connection(account, connected)
        if account.security == "starttls":
            imap.starttls(tls_context())
        try:
            if "AUTH=PLAIN" in imap.capabilities:
                credentials = f"\0{account.username}\0{account.password}".encode()
                imap.authenticate("PLAIN", lambda _: credentials)
            else:
                imap.login(_quoted(account.username), account.password)
        except imaplib.IMAP4.abort:
            raise
        except imaplib.IMAP4.error:
            raise OutgoingFailed(
                "The IMAP server refused the user name or password.",
                hint="Check both. Some providers need an app password.",
            ) from None
        if imap.select(_quoted(account.folder), readonly=True)[0] != "OK":
            raise OutgoingFailed("The mailbox has no such folder.", hint="Check its name.")
        self.uid_validity = int(imap.response("UIDVALIDITY")[1][0] or 0)

    def close(self) -> None:
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown()

    async def _ask[T](self, step: Callable[[_Connection], T]) -> T:
        imap = self._connection
        if imap is None:
            raise RuntimeError("The mailbox is not open")
        imap.allowance = MAX_MAIL_BYTES + 2**20
        return await _in_thread(lambda: step(imap))


@asynccontextmanager
async def opened(account: Account) -> AsyncIterator[Mailbox]:
    """Any failure of the server's is raised as `OutgoingFailed`."""
    connected = await outgoing.connect(mail_settings(), account.host, account.port)
    mailbox = Mailbox()
    # TLS takes the socket over. Its twin can still end an exchange that a thread is stuck in.
    with connected, connected.dup() as twin:
        try:
            await _in_thread(lambda: mailbox.log_in(account, connected))
            yield mailbox
        finally:
            with suppress(OSError):
                twin.shutdown(socket.SHUT_RDWR)
            mailbox.close()


async def _in_thread[T](step: Callable[[], T]) -> T:
    try:
        async with asyncio.timeout(_STEP_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(_threads, step)
    except ssl.SSLError as fault:
        raise OutgoingFailed(
            "The IMAP server's TLS certificate or handshake is not valid.",
            hint="Port 993 takes the security tls, and port 143 starttls.",
        ) from fault
    except (imaplib.IMAP4.error, OSError, ValueError) as fault:
        raise OutgoingFailed("The server did not answer as an IMAP server, or in time.") from fault


def _checked[T](answer: tuple[str, list[T]]) -> list[T]:
    if answer[0] != "OK":
        raise imaplib.IMAP4.error("refused")
    return answer[1]


def _quoted(text: str) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'
