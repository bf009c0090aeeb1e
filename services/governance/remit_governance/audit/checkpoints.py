"""Signs the log's head, and keeps the signature where the database cannot reach it.

A checkpoint covers all entries before it, so it replaces the last one, but only if the log still
leads from that one to the new head. One that the log contradicts stays for good, as evidence.
"""

from datetime import UTC, datetime

from pydantic import ValidationError

from remit_common.audit_chain import (
    START,
    Anchors,
    BrokenChain,
    ChainCheck,
    Position,
    SignedCheckpoint,
)
from remit_common.background import timer
from remit_common.events.event import Event
from remit_common.messages.alerts import AlertRaised
from remit_common.objects import objects_of
from remit_common.permissions import Permission
from remit_common.signatures import public_key_of, signature_for
from remit_common.work import Work
from remit_governance.audit.log import ENTRIES, pages_of
from remit_governance.audit.signing import signing_key

CHECKPOINT_SECONDS = 10


class BreakFound(Event):
    event_type = "audit.break_found"

    organization_id: str
    problem: str


@timer(seconds=CHECKPOINT_SECONDS)
async def sign_checkpoints(work: Work) -> None:
    for row in await work.rows(
        """
        SELECT organization_id FROM audit_heads LEFT JOIN audit_states USING (organization_id)
        WHERE hash IS DISTINCT FROM checkpoint->>'hash' ORDER BY random()
        """
    ):
        work.act_for(row["organization_id"])
        await sign_head(work)


async def sign_head(work: Work) -> Anchors:
    """Commits. Answers every checkpoint that stands, the new one included."""
    key = await signing_key(work)
    in_database = await work.value(
        """
        INSERT INTO audit_states AS state (organization_id) VALUES ($organization_id)
        ON CONFLICT (organization_id) DO UPDATE SET problem = state.problem
        RETURNING checkpoint::text
        """
    )
    head = await work.row("SELECT * FROM audit_heads WHERE organization_id = $organization_id")
    position = Position(**head) if head else Position(seq=0, hash=START)
    objects = objects_of(work.runtime)
    names = await objects.keys(f"audit/{work.caller.organization_id}")
    kept = [_parsed(await objects.get(name)) for name in names]
    if in_database and (last := _parsed(in_database)) not in kept:
        kept.append(last)
    kept.sort(key=lambda checkpoint: checkpoint.signed_at)
    anchors = Anchors(public_key=public_key_of(key), head=position, checkpoints=kept[-1:])
    previous = kept[-1] if kept else None

    problem = await problem_in(work, anchors, previous)
    if previous and previous.hash == position.hash:
        latest = previous
    else:
        latest = SignedCheckpoint(
            organization_id=work.caller.organization_id,
            signed_at=f"{datetime.now(UTC):%FT%T.%fZ}",
            **dict(position),
        )
        latest.signature = signature_for("audit checkpoint", dict(latest), key)
        kept.append(latest)
    await objects.put(_key_of(latest), latest.model_dump_json().encode())
    if previous and previous is not latest and not problem:
        await objects.delete(_key_of(previous))
        kept.remove(previous)
    await work.execute(
        "UPDATE audit_states SET checkpoint = $latest WHERE organization_id = $organization_id",
        latest=latest,
    )
    if problem:
        await report_break(work, problem)
    await work.commit()
    return anchors.model_copy(update={"checkpoints": kept})


async def problem_in(work: Work, anchors: Anchors, start: Position | None = None) -> str | None:
    """Checks the entries from after `start` up to the head."""
    try:
        check = ChainCheck(anchors, start)
        query, after = f"{ENTRIES} AND seq <= $end", check.seq
        async for page in pages_of(work.rows, query, after=after, end=anchors.head.seq):
            check.add(page)
        check.finish()
    except BrokenChain as broken:
        return str(broken)
    return None


async def report_break(work: Work, problem: str) -> None:
    """Once, however often it is found again."""
    auditors = await work.rows(
        """
        SELECT id FROM copies WHERE organization_id = $organization_id AND kind = 'actor'
            AND fact->>'status' = 'active' AND fact->'permissions' ? $permission
        """,
        permission=Permission.AUDIT_READ,
    )
    await work.write(
        """
        changed AS (
            UPDATE audit_states SET problem = $problem
            WHERE organization_id = $organization_id AND problem IS NULL RETURNING *
        )
        """,
        BreakFound,
        AlertRaised(
            subject_id=work.caller.organization_id,
            kind="audit_broken",
            recipient_ids=[person["id"] for person in auditors],
            text=f"The audit log is not intact. {problem}",
        ),
        problem=problem,
    )


def _parsed(text: bytes | str) -> SignedCheckpoint:
    """A damaged one becomes a checkpoint that no key has signed, so every check fails on it."""
    try:
        return SignedCheckpoint.model_validate_json(text)
    except ValidationError:
        return SignedCheckpoint(organization_id="", seq=0, hash="", signed_at="")


def _key_of(checkpoint: SignedCheckpoint) -> str:
    return f"audit/{checkpoint.organization_id}/{checkpoint.seq}-{checkpoint.hash[:16]}.json"
