"""What the CI has sent so far, for whoever sets up a project."""

import re
from datetime import datetime
from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator, BaseModel

from remit_ci_proof.result import Repository, Result
from remit_common.http.router import Call, Router
from remit_common.permissions import Permission
from remit_common.shapes import Page, Paging

router = Router("CI results")


class SeenCheck(BaseModel):
    repository: str
    check: str
    name: str | None
    tool: str
    last_seen_at: datetime


class CheckFilter(Paging):
    repository: Repository | None = None


class StoredResult(Result):
    received_at: datetime
    paired: bool


def _start_of_commit_id(text: str) -> str:
    start = text.strip().lower()
    if not re.fullmatch(r"[0-9a-f]{4,64}", start):
        raise ValueError("Give a commit id, or at least its first 4 characters, such as 9fceb02")
    return start


class ResultFilter(Paging):
    sha: Annotated[str, AfterValidator(_start_of_commit_id)] | None = None


@router.get("/ci-checks", Permission.PROJECTS_MANAGE)
async def list_ci_checks(call: Call, query: Annotated[CheckFilter, Query()]) -> Page[SeenCheck]:
    """The repositories and checks seen so far: what a project can name in `required_checks`."""
    rows = await call.rows(
        """
        SELECT * FROM seen_checks WHERE organization_id = $organization_id
            AND ($repository::text IS NULL OR repository = $repository)
            AND seq > coalesce($cursor::bigint, 0)
        ORDER BY seq LIMIT $limit
        """,
        repository=query.repository,
        **query.window(),
    )
    return Page[SeenCheck].of(rows, query)


@router.get("/ci-results", Permission.SETTINGS_MANAGE)
async def list_ci_results(
    call: Call, query: Annotated[ResultFilter, Query()]
) -> Page[StoredResult]:
    """The stored results, newest first."""
    # "g" follows every hex digit. With `+ 0`, a search uses the index on sha and not that on seq.
    rows = await call.rows(
        f"""
        SELECT seq, result, received_at, is_cited AS paired
        FROM results JOIN commits USING (organization_id, sha)
        WHERE organization_id = $organization_id
            {"AND sha >= $sha AND sha < $sha || 'g'" if query.sha else ""}
            {"AND seq < $cursor" if query.cursor else ""}
        ORDER BY seq {"+ 0" if query.sha else ""} DESC LIMIT $limit
        """,
        sha=query.sha,
        **query.window(),
    )
    return Page[StoredResult].of([{**row, **row["result"]} for row in rows], query)
