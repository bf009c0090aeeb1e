"""Node 26 and npm packages, for outside clients and for the peer in the benchmark."""

import os

from remit.local.programs import InstallFailed, install_once, run_tool
from tests.support.components import conda_prefix, missing


def node_environment():
    node = conda_prefix("node", "nodejs 26.*")
    return {**os.environ, "PATH": f"{node}/bin{os.pathsep}{os.environ['PATH']}"}


def node_modules(name, *packages):
    """The `node_modules` folder that holds these packages, installed on first use."""
    environment = node_environment()

    def fill(folder):
        command = ["npm", "install", "--prefix", folder, "--no-audit", "--no-fund", *packages]
        run_tool(f"install {name}", command, folder=folder, environment=environment)

    try:
        return install_once(name, list(packages), fill) / "node_modules"
    except InstallFailed as error:
        missing(str(error))
