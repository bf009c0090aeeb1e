"""Sends each inbox's queue in a lane of its own.

A message is marked `sending`, durably, before its content goes to the server. Only a definite
refusal puts it back in the queue, so Remit never chooses to send one twice.
"""

import asyncio
from datetime import datetime, timedelta

from asyncpg import Record

from remit_common.copies import current
from remit_common.messages.governance import REQUIRE_UNPAUSED, Paused, Workplace
from remit_common.messages.identity import Actor
from remit_common.refusals import NotFound
from remit_common.work import Work
from remit_outbox_mail import files
from remit_outbox_mail.headers import domain_of
from remit_outbox_mail.inboxes.access import read_inbox
from remit_outbox_mail.inboxes.holds import hold_on, quota_day
from remit_outbox_mail.lanes import Lanes, Turn
from remit_outbox_mail.sending import outcomes
from remit_outbox_mail.sending.compose import compose
from remit_outbox_mail.sending.dkim_keys import Signer, signer_for
from remit_outbox_mail.sending.smtp import NotSent, SmtpSession
from remit_outbox_mail.settings import mail_settings
from remit_outbox_mail.suppressions import first_suppressed

_MESSAGES_A_TURN = 50
# How soon an inbox that waits for someone is looked at again.
_RECHECK = timedelta(seconds=10)
# So that a change of the organisation's time zone is noticed.
_LONGEST_SLEEP = timedelta(minutes=15)


async def _send_some(work: Work, turn: Turn) -> None:
    inbox = await read_inbox(work, turn.id)
    await outcomes.settle_interrupted(work, inbox, turn)
    url = mail_settings().smtp_url
    if url is None:
        return
    if inbox["stopped"] and await _is_stopped(work, inbox):
        return
    if not hold_on(inbox):
        await _ask_for_agent_and_owner(work, inbox)
    signer = await signer_for(work, domain_of(inbox["address"]))
    async with SmtpSession(url) as session:
        for _ in range(_MESSAGES_A_TURN):
            inbox = await read_inbox(work, turn.id)
            if inbox["lease_id"] != turn.lease_id or hold_on(inbox):
                return
            message = await work.row(
                """
                SELECT * FROM messages
                WHERE inbox_id = $id AND status = 'queued' AND not_before <= now()
                ORDER BY not_before, seq LIMIT 1
                """,
                id=turn.id,
            )
            if message is None or await _is_stopped(work, inbox):
                return
            await _send(work, turn, session, inbox, message, signer)
            await work.commit()


async def _send(
    work: Work,
    turn: Turn,
    session: SmtpSession,
    inbox: Record,
    message: Record,
    signer: Signer | None,
) -> None:
    if blocked := await first_suppressed(work, message["recipients"]):
        detail = f"{blocked['address']} was blocked before the message left."
        await outcomes.fail(work, inbox, message, "recipient_suppressed", detail)
        return None
    try:
        attached = [await files.read(work, each["id"]) for each in message["attachments"]]
    except NotFound:
        detail = "An attachment is no longer in the object store."
        await outcomes.fail(work, inbox, message, "attachment_missing", detail)
        return None
    content = await asyncio.to_thread(compose, message, attached, signer)
    recipients = {address.lower(): address for address in (*message["cc"], *message["to"])}
    try:
        refused = await session.address(message["sender"], list(recipients.values()))
    except NotSent as failure:
        return await outcomes.record_failure(work, inbox, message, failure)

    # A slow server may have taken us past closing time.
    inbox = await read_inbox(work, turn.id)
    leaving = None if hold_on(inbox) else await _mark_sending(work, turn, inbox, message)
    if leaving is None:
        return session.abandon()
    try:
        reply = await session.hand_over(content)
    except NotSent as failure:
        return await outcomes.record_failure(work, inbox, leaving, failure)
    return await outcomes.record_success(work, inbox, leaving, reply, refused)


async def _mark_sending(work: Work, turn: Turn, inbox: Record, message: Record) -> Record | None:
    """The point of no return. None if it was cancelled or blocked, or the lane was lost."""
    leaving = await work.row(
        """
        WITH counted AS (
            UPDATE inboxes SET quota_day = $day,
                quota_used = CASE WHEN quota_day = $day THEN quota_used ELSE 0 END + 1
            WHERE id = $id AND lease_id = $lease_id AND EXISTS (
                SELECT FROM messages WHERE id = $message_id AND status = 'queued' FOR UPDATE
            ) RETURNING id
        )
        UPDATE messages SET status = 'sending', lease_id = $lease_id, sent_at = now()
        WHERE id = $message_id AND status = 'queued' AND EXISTS (SELECT FROM counted)
            AND NOT EXISTS (
                SELECT FROM suppressions
                WHERE organization_id = $organization_id AND address = ANY (messages.recipients)
            )
        RETURNING id, status, subject, attempts, lease_id, $day::date AS quota_day
        """,
        day=quota_day(inbox),
        message_id=message["id"],
        **vars(turn),
    )
    await (work.commit() if leaving else work.rollback())
    return leaving


async def _ask_for_agent_and_owner(work: Work, inbox: Record) -> None:
    """Refreshes their copies, since the event of a suspension may still be on its way."""
    agent = await current(work, Actor, inbox["agent_id"])
    if agent.owner_id:
        await current(work, Actor, agent.owner_id)


async def _is_stopped(work: Work, inbox: Record) -> bool:
    try:
        await work.ask(REQUIRE_UNPAUSED, Workplace())
        is_stopped = False
    except Paused:
        is_stopped = True
    if is_stopped != inbox["stopped"]:
        sql = "UPDATE inboxes SET stopped = $stopped WHERE id = $id"
        await work.execute(sql, id=inbox["id"], stopped=is_stopped)
        await work.commit()
    return is_stopped


async def _next_due(work: Work, turn: Turn) -> datetime | None:
    not_before: datetime | None = await work.value(
        "SELECT min(not_before) FROM messages WHERE inbox_id = $id AND status = 'queued'",
        id=turn.id,
    )
    inbox = await read_inbox(work, turn.id)
    if not_before is None and not inbox["stopped"]:
        return None
    now: datetime = inbox["read_at"]
    if hold := hold_on(inbox, not_before):
        return min(hold.until or now + _RECHECK, now + _LONGEST_SLEEP)
    return now


lanes = Lanes("inboxes", _send_some, _next_due)
