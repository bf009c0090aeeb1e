"""One real stack serves the whole run. Each test gets an organisation of its own on it."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.models import ModelServer
from tests.support.organization import Organization
from tests.support.smtp import SmtpServer
from tests.support.stack import Stack

pytest_plugins = ["tests.support.browser", "tests.support.imap"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to one process: a file's, or all on the deployment."""
    for item in items:
        is_deployed = item.path.parent.name == "deployment"
        group = "deployment" if is_deployed else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def smtp(tmp_path_factory):
    """Where the shared stack's mail arrives."""
    with SmtpServer(tmp_path_factory.mktemp("smtp")) as server:
        yield server


@pytest.fixture(scope="session")
def models():
    """The model server of the shared stack's declared agents."""
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory, smtp, models):
    broker = os.environ.get("REMIT_TEST_BROKER", "kafka")
    replicas = int(os.environ.get("REMIT_TEST_REPLICAS", "2"))
    folder = tmp_path_factory.mktemp("stack")
    with Stack(
        folder, broker=broker, replicas=replicas, settings=smtp.settings | models.settings
    ) as running:
        yield running
        assert not running.errors_logged()


@pytest.fixture
def org(stack):
    return Organization(stack)


@pytest.fixture
def other_org(stack):
    return Organization(stack)


@pytest.fixture(scope="session")
def outside_data():
    """Real payloads from other systems, which are not part of this repository."""
    if "REMIT_TEST_DATA_DIR" not in os.environ:
        pytest.skip("REMIT_TEST_DATA_DIR is not set")
    return Path(os.environ["REMIT_TEST_DATA_DIR"])
