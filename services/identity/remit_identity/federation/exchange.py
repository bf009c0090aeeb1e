"""The token-exchange grant of RFC 8693. A caller learns only that it was refused."""

from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any

import jwt
from asyncpg import Record
from starlette.requests import Request

from remit_common.events.event import Event
from remit_common.outgoing import OutgoingFailed
from remit_common.work import Work
from remit_identity.forms import Form
from remit_identity.oauth.answers import (
    OAuthError,
    TokenAnswer,
    answer_for,
    narrowed,
    require_target,
    required,
)
from remit_identity.outside_tokens import Expected, TokenRejected, verified_claims
from remit_identity.throttles import Throttle
from remit_identity.tokens.authentication import AGENTS_PATHS
from remit_identity.tokens.issuing import SHORT_LIFE, issue_token

_TYPE = "urn:ietf:params:oauth:token-type:"
_SUBJECT_TYPES = [_TYPE + name for name in ("jwt", "id_token", "access_token")]
_MAX_CANDIDATES = 20
# Anyone can cause these entries, so they must not be able to drown the log.
_AUDITED = Throttle("refused exchanges", 120, timedelta(minutes=1))

_BINDINGS = """
    SELECT trusted_issuers.*, grants.id AS grant_id, actor_id, subject, scopes
    FROM grants JOIN trusted_issuers ON trusted_issuers.id = issuer_id WHERE revoked_at IS NULL
"""


class ExchangeRefused(Event):
    event_type = "token.exchange_refused"

    # The agent or, if no binding comes near, the issuer.
    subject_id: str
    issuer_id: str
    cause: str
    token_issuer: str
    token_subject: str


@dataclass(frozen=True)
class Presented:
    """What a token claims before it is checked. This only chooses whose rules to check it by."""

    token: str
    unverified: dict[str, Any]

    def claim(self, name: str) -> str:
        value = self.unverified.get(name)
        return value if isinstance(value, str) and value.isprintable() else ""

    @property
    def audiences(self) -> list[str]:
        given = self.unverified.get("aud")
        names = given if isinstance(given, list) else [given]
        return [each for each in names if isinstance(each, str) and each.isprintable()]


async def exchange(work: Work, request: Request, form: Form) -> TokenAnswer:
    presented = _read_request(work, form)
    accepted, refused = [], []
    for candidate in await _candidates(work, presented, form["client_id"]):
        try:
            await _require_fit(work, presented, candidate)
            accepted.append(candidate)
        except (TokenRejected, OutgoingFailed) as fault:
            refused.append((candidate, fault))
    if len(accepted) > 1:
        raise OAuthError(
            "invalid_request", "The subject is bound more than once. Send client_id=AGENT_ID."
        )
    for binding in accepted:
        try:
            return await _issue(work, binding, form)
        except OAuthError as error:
            await work.rollback()
            await _audit(work, presented, [(binding, error)])
            raise
    await _audit(work, presented, refused)
    if any(isinstance(fault, OutgoingFailed) for _, fault in refused):
        raise OAuthError("temporarily_unavailable", "The issuer's keys cannot be read.")
    raise OAuthError("invalid_request", "The subject token is refused. The audit log says why.")


def _read_request(work: Work, form: Form) -> Presented:
    token = required(form, "subject_token")
    if required(form, "subject_token_type") not in _SUBJECT_TYPES:
        raise OAuthError("invalid_request", f"The subject_token_type must be {_SUBJECT_TYPES[0]}.")
    if form["actor_token"] or form["requested_token_type"] not in ("", _TYPE + "access_token"):
        raise OAuthError("invalid_request", "Only an access token is issued, with no delegation.")
    require_target(work, form.all("resource"), *AGENTS_PATHS)
    try:
        presented = Presented(token, jwt.decode(token, options={"verify_signature": False}))
    except jwt.PyJWTError, RecursionError:
        raise OAuthError("invalid_request", "The subject token is not a JSON Web Token.") from None
    others = [each for each in form.all("audience") if each not in presented.audiences]
    require_target(work, others, *AGENTS_PATHS)
    return presented


async def _candidates(work: Work, presented: Presented, agent_id: str) -> list[Record]:
    """The bindings that fit or, failing that, what comes nearest, to explain the refusal."""
    same_subject = "subject IN ($sub, $oid)"
    same_issuer, same_audience = "issuer = $iss", "audience = ANY($audiences)"
    bindings = f"{_BINDINGS} AND actor_id = $agent_id" if agent_id else _BINDINGS
    searches = [
        f"{bindings} AND {same_subject} AND {same_issuer} AND {same_audience}",
        f"{bindings} AND {same_subject} AND ({same_issuer} OR {same_audience})",
        bindings
        if agent_id
        else f"SELECT * FROM trusted_issuers WHERE {same_issuer} AND {same_audience}",
    ]
    for sql in searches:
        if rows := await work.rows(
            f"{sql} ORDER BY trusted_issuers.seq LIMIT {_MAX_CANDIDATES}",
            **{name: presented.claim(name) for name in ("sub", "oid", "iss")},
            audiences=presented.audiences,
            agent_id=agent_id,
        ):
            return rows
    return []


async def _require_fit(work: Work, presented: Presented, candidate: Record) -> None:
    if presented.claim("iss") != candidate["issuer"]:
        raise TokenRejected("The token's issuer is not the trusted one.")
    expected = Expected(**{field.name: candidate[field.name] for field in fields(Expected)})
    token_claims = await verified_claims(work.runtime.settings, presented.token, expected)
    subject = candidate.get("subject")
    if subject is None or token_claims.get(candidate["subject_claim"]) != subject:
        raise TokenRejected("The token's subject is not bound to the agent.")


async def _issue(work: Work, binding: Record, form: Form) -> TokenAnswer:
    work.act_for(binding["organization_id"])
    issued = await issue_token(
        work,
        binding["actor_id"],
        "federated",
        SHORT_LIFE,
        scopes=narrowed(binding["scopes"], form),
        grant_id=binding["grant_id"],
    )
    answer = await answer_for(work, issued, "invalid_request")
    answer.issued_token_type = _TYPE + "access_token"
    return answer


async def _audit(work: Work, presented: Presented, refused: list[tuple[Record, Any]]) -> None:
    # Where several organisations trust one issuer, an unbound subject is nobody's to know.
    is_ambiguous = len({candidate["organization_id"] for candidate, _ in refused}) > 1
    for candidate, fault in sorted(refused, key=lambda each: each[0]["organization_id"]):
        work.act_for(candidate["organization_id"])
        subject = presented.claim(candidate["subject_claim"])[:500]
        if is_ambiguous and subject != candidate.get("subject"):
            subject = ""
        if await _AUDITED.allows(work, candidate["organization_id"]):
            work.emit(
                ExchangeRefused(
                    subject_id=candidate.get("actor_id") or candidate["id"],
                    issuer_id=candidate["id"],
                    cause=str(fault),
                    token_issuer=presented.claim("iss")[:500],
                    token_subject=subject,
                )
            )
    await work.commit()
