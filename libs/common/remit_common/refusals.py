"""Every way in which Remit says no. Each has a stable code and a hint on what to do next."""

from typing import Any, ClassVar


class Refusal(Exception):
    code: ClassVar[str] = "internal_error"
    status: ClassVar[int] = 500
    default_hint: ClassVar[str] = "Try again. If it keeps failing, tell whoever operates Remit."
    # Refusals by a permission, policy, budget or signature go to the audit log.
    audited: ClassVar[bool] = False

    _by_code: ClassVar[dict[str, type[Refusal]]] = {}

    def __init__(self, detail: str, *, hint: str | None = None, **facts: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.hint = hint or self.default_hint
        self.facts = facts

    def __init_subclass__(cls) -> None:
        cls._by_code.setdefault(cls.code, cls)

    def as_json(self) -> dict[str, Any]:
        return {"code": self.code, "detail": self.detail, "hint": self.hint, **self.facts}

    @classmethod
    def from_json(cls, answer: dict[str, Any]) -> Refusal:
        fields = dict(answer)
        return cls._by_code.get(fields.pop("code"), Refusal)(**fields)


class InvalidInput(Refusal):
    code, status = "invalid_input", 422
    default_hint = "Correct the input and send it again."


class TooLarge(Refusal):
    code, status = "too_large", 413
    default_hint = "Send less at once."


class Unauthenticated(Refusal):
    code, status = "unauthenticated", 401
    default_hint = "Send a current token in the header 'Authorization: Bearer <token>'."


class Forbidden(Refusal):
    code, status, audited = "forbidden", 403, True
    default_hint = "Ask an administrator for the right."


class NotFound(Refusal):
    code, status = "not_found", 404
    default_hint = "Check the id, and that you belong to its project."


class MethodNotAllowed(Refusal):
    code, status = "method_not_allowed", 405
    default_hint = "See /api/v1/docs for this route's methods."


class Conflict(Refusal):
    code, status = "conflict", 409
    default_hint = "Read the current state, then try again."


class IdempotencyConflict(Conflict):
    code = "idempotency_conflict"
    default_hint = "Use a new key for each different request."


class RateLimited(Refusal):
    code, status = "rate_limited", 429
    default_hint = "Wait for retry_after_seconds, then try again."


class LimitReached(Refusal):
    code, status, audited = "limit_reached", 429, True
    default_hint = "Wait for the limit to free up, or ask your owner to raise it."


class Unavailable(Refusal):
    code, status = "unavailable", 503
    default_hint = "Try again in a few seconds, with the same idempotency key if you sent one."


class ProjectClosed(Conflict):
    code = "project_closed"
    default_hint = "Ask the project's manager to write its brief and open it to agents."


class NotEligible(Conflict):
    code = "not_eligible"
    default_hint = "Call claim_task without task_id to get a task that you may take."


class AlreadyClaimed(Conflict):
    code = "already_claimed"
    default_hint = "Call claim_task without task_id to get another task."


class ClaimLost(Conflict):
    code = "claim_lost"
    default_hint = "Stop working on it, report any cost not yet reported, then call claim_task."


class InvalidTransition(Conflict):
    code = "invalid_transition"
    default_hint = "Take one of the steps that are open now."


class StaleVersion(Conflict):
    code = "stale_version"
    default_hint = "Read the latest version, then decide on that one."


class SubtasksOpen(Conflict):
    code = "subtasks_open"
    default_hint = "Call get_breakdown to see what is open, and submit once it is approved."


class SubtaskProofTooWeak(Conflict):
    code = "subtask_proof_too_weak"
    default_hint = "Call get_breakdown, and ask a person to confirm the subtasks below the level."


class PolicyDenied(Forbidden):
    code = "policy_denied"
    default_hint = "Take other work, or ask your owner about the policy."


class ReviewBacklog(Conflict):
    code, audited = "review_backlog", True
    default_hint = "Finish work in hand, or claim again once people have reviewed what is waiting."


class ModelNotAllowed(Forbidden):
    code = "model_not_allowed"
    default_hint = "Claim again with one of the allowed models."


class BudgetExceeded(Conflict):
    code, audited = "budget_exceeded", True
    default_hint = "Stop spending. Ask your owner to raise the cap, or wait for it to reset."


class PaymentRequired(Refusal):
    code, status = "payment_required", 402
    default_hint = "Call subscribe, and pass the payment link to your human."


def taken(field: str, detail: str, *, hint: str) -> Conflict:
    """A value that must be unique is in use. Naming its field lets a form show the cause there."""
    return Conflict(detail, hint=hint, fields={field: detail})


def found[T](thing: T | None, name: str) -> T:
    """Another organisation's things are missing from scoped queries, so they end here too."""
    if thing is None:
        raise NotFound(f"There is no such {name}.")
    return thing
