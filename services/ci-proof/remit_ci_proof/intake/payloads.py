"""Reads a body whose signature has been checked."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import parse_qs

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from remit_ci_proof.result import RUNNING, Attempt, Line, Link, Repository, Result
from remit_common.http.bodies import parse_json
from remit_common.http.problems import invalid_fields
from remit_common.messages.proof import CommitId
from remit_common.refusals import InvalidInput
from remit_common.shapes import Input

T = TypeVar("T")
# A shell script sends an unset variable as "".
Optional = Annotated[T | None, BeforeValidator(lambda value: None if value == "" else value)]


class NoUse(Exception):
    """The event is genuine, but holds no result. Its text explains why."""


class _GenericResult(Input):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    sha: CommitId
    verdict: Literal["success", "failure"]
    repository: Optional[Repository] = None
    check: Optional[Line] = None
    branch: Optional[Line] = None
    run_id: Optional[Line] = None
    attempt: Optional[Attempt] = None
    url: Optional[Link] = None


class _GitHubRepository(BaseModel):
    id: int
    full_name: Repository


class _Workflow(BaseModel):
    path: Line | None = None
    name: Line | None = None


class _Run(BaseModel):
    id: int
    head_sha: CommitId
    head_branch: Line | None = None
    # Null once the fork has been deleted.
    head_repository: _GitHubRepository | None
    event: Line
    path: Line | None = None
    # May be any text that the workflow computes, such as a commit's message.
    name: str | None = None
    run_attempt: Attempt = 1
    conclusion: Line | None = None
    html_url: Link | None = None


class _RunEvent(BaseModel):
    action: Literal["requested", "in_progress", "completed"]
    repository: _GitHubRepository
    workflow: _Workflow | None = None
    workflow_run: _Run


def generic_result(body: bytes, *, tool: str, repository: str | None) -> Result:
    sent = _validated(_GenericResult, parse_json(body))
    if not (repository := sent.repository or repository):
        raise invalid_fields({"repository": "Send it, or set it on the connector"})
    return Result(
        sha=sent.sha,
        tool=tool,
        repository=repository,
        check=sent.check or tool,
        branch=sent.branch,
        run_id=sent.run_id or "",
        attempt=1 if sent.attempt is None else sent.attempt,
        conclusion=sent.verdict,
        url=sent.url,
    )


def github_result(
    body: bytes, headers: Mapping[str, str], *, tool: str, repository: str | None
) -> Result:
    event = _run_event(body, headers)
    run, workflow = event.workflow_run, event.workflow or _Workflow()
    if repository and event.repository.full_name != repository:
        raise NoUse(f"The run is of {event.repository.full_name}, not of {repository}.")
    if run.event == "pull_request_target":
        raise NoUse("A pull_request_target run tests the base branch, not the proposed commit.")
    if not (path := run.path or workflow.path):
        raise NoUse("The run names no workflow.")
    return Result(
        sha=run.head_sha,
        tool=tool,
        repository=event.repository.full_name,
        from_fork=run.head_repository is None or run.head_repository.id != event.repository.id,
        check=path,
        name=workflow.name or (run.name or "").replace("\0", "")[:400] or None,
        branch=run.head_branch,
        run_id=str(run.id),
        attempt=run.run_attempt,
        # An event that is not `completed` can carry a conclusion all the same.
        conclusion=(run.conclusion or "unknown") if event.action == "completed" else RUNNING,
        url=run.html_url,
    )


def _run_event(body: bytes, headers: Mapping[str, str]) -> _RunEvent:
    name = headers.get("x-github-event", "")
    if name == "ping":
        raise NoUse("GitHub's ping arrived with the right signature. The connector works.")
    if name != "workflow_run":
        raise NoUse(f'The event is "{name[:60]}". Remit reads only "Workflow runs" (workflow_run).')
    try:
        if headers.get("content-type", "").lower().startswith("application/x-www-form-urlencoded"):
            body = parse_qs(body.decode(errors="replace")).get("payload", [""])[0].encode()
        return _validated(_RunEvent, parse_json(body))
    except InvalidInput as fault:
        raise NoUse(f"The payload is not a workflow run. {fault.detail}") from None


def _validated[M: BaseModel](model: type[M], value: Any) -> M:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise invalid_fields(
            {
                ascii(".".join(map(str, each["loc"])))[1:-1][:60] or "body": each[
                    "msg"
                ].removeprefix("Value error, ")
                for each in error.errors()[:10]
            }
        ) from None
