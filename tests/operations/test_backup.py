"""A backup taken under load, and what becomes of it."""

import asyncio
import os
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from remit_common.settings import SERVICES
from tests.cli.commands import failed, remit, succeeded
from tests.operations.harness.promises import Books, disagreements, settled
from tests.operations.harness.trial import Trial, stack_with_mail
from tests.support.actors import Actor
from tests.support.organization import submit
from tests.support.stack import REMIT, Stack
from tests.support.work import claim

pytestmark = pytest.mark.slow

CONTENT = bytes(range(256)) * 30_000


@dataclass
class Saved:
    trial: Trial
    archive: Path
    agent: Actor
    claim_id: str
    file_id: str
    tasks_before: list[str] = ()
    costs_before: dict = None
    tasks_by_the_end: list[str] = ()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    with stack_with_mail(folder) as (stack, smtp):
        trial = Trial(stack, smtp, seed=3)
        org, record = trial.load.org, trial.record
        # The key is made on first use, which the backup might otherwise come before.
        org.admin.get("/signing-key")
        agent = org.agent()
        claim_id = claim(agent, org.task(org.project(agent)))
        upload = agent.tool("upload_file", claim_id=claim_id, name="data.bin")
        stack.http.put(upload["upload_url"], content=CONTENT).raise_for_status()
        saved = Saved(trial, folder / "remit.zip", agent, claim_id, upload["file_id"])

        async def script():
            await trial.until_finished(30)
            saved.tasks_before, saved.costs_before = list(record.tasks), dict(record.costs)
            command = ("backup", saved.archive, "--data-dir", stack.data_dir)
            succeeded(await asyncio.to_thread(remit, *command))
            saved.tasks_by_the_end = list(record.tasks)

        trial.under_load(script)
        yield saved


def test_the_load_goes_on_during_a_backup_and_no_call_is_refused(saved):
    assert len(saved.tasks_by_the_end) > len(saved.tasks_before)
    assert not saved.trial.client.retries
    assert saved.archive.stat().st_mode & 0o077 == 0


def test_it_restores_to_a_system_whose_books_agree_and_whose_work_goes_on(saved, tmp_path):
    succeeded(remit("restore", saved.archive, "--data-dir", tmp_path / "data"))

    with Stack(tmp_path) as stack:
        before = saved.trial.load.org.admin
        admin = Actor(stack, before.id, before.token)
        assert settled(lambda: disagreements(Books(admin)), patience=60) == []
        books = Books(admin)
        assert set(saved.tasks_before) <= {task["id"] for task in books.tasks}
        assert saved.costs_before.keys() <= {entry["run_id"] for entry in books.ledger}
        succeeded(remit("audit", "verify", REMIT_URL=stack.url, REMIT_TOKEN=admin.token))
        assert admin.get("/signing-key") == before.get("/signing-key")

        agent = Actor(stack, saved.agent.id, saved.agent.token, endpoint="/mcp")
        assert submit(agent, saved.claim_id)["task"]["status"] == "in_review"
        assert admin.request("GET", f"/files/{saved.file_id}/content").content == CONTENT
        assert not stack.errors_logged()


def test_a_deployment_is_restored_and_saved_through_pipes_and_never_overwritten(saved, tmp_path):
    source = saved.trial.stack.settings
    deployment = {
        "REMIT_SECRET_KEY": "another key, of at least 32 characters",
        "REMIT_DATABASE_URL": source.database_url + "_restored",
        "REMIT_REDIS_URL": source.redis_url,
        "REMIT_OBJECT_STORE_URL": (tmp_path / "files").as_uri(),
    }
    assert "REMIT_SECRET_KEY" in failed(remit("restore", saved.archive, **deployment))
    deployment["REMIT_SECRET_KEY"] = source.secret_key.get_secret_value()

    def piped(command, content=None):
        environment = os.environ | deployment
        finished = subprocess.run(
            [REMIT, command, "-"], input=content, env=environment, capture_output=True
        )
        return succeeded(finished)

    piped("restore", saved.archive.read_bytes())
    (tmp_path / "again.zip").write_bytes(piped("backup"))

    with zipfile.ZipFile(saved.archive) as first, zipfile.ZipFile(tmp_path / "again.zip") as again:
        assert again.testzip() is None
        assert sorted(again.namelist()) == sorted(first.namelist())
    shutil.rmtree(tmp_path / "files")
    said = failed(remit("restore", saved.archive, **deployment))
    assert f"remit_restored_{SERVICES[0]} is not empty" in said


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: len(whole) // 2],
        lambda whole: whole.replace(CONTENT[:256], bytes(256), 1),
    ],
    ids=["cut short", "changed inside"],
)
def test_a_damaged_archive_restores_nothing(saved, tmp_path, damage):
    (tmp_path / "damaged.zip").write_bytes(damage(saved.archive.read_bytes()))

    said = failed(remit("restore", tmp_path / "damaged.zip", "--data-dir", tmp_path / "data"))

    assert "not a whole backup" in said
    assert not (tmp_path / "data").exists()


def test_neither_command_overwrites(saved):
    data_dir = saved.trial.stack.data_dir

    assert "exists already" in failed(remit("backup", saved.archive, "--data-dir", data_dir))
    assert "is not empty" in failed(remit("restore", saved.archive, "--data-dir", data_dir))
