"""Commands for whoever holds the installation's secret key."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from remit.commands.options import DEFAULT_DATA_DIR
from remit.failures import CommandFailed
from remit.local.data_dir import DataDir

if TYPE_CHECKING:
    from remit_common.settings import Settings

InstallationOption = Annotated[
    Path | None,
    typer.Option(
        "--data-dir",
        envvar="REMIT_DATA_DIR",
        file_okay=False,
        help="The folder of a running local stack. Without it, a deployment's settings are read "
        "from the environment if REMIT_SECRET_KEY is set.",
    ),
]


def is_deployment(data_dir: Path | None) -> bool:
    return data_dir is None and bool(os.environ.get("REMIT_SECRET_KEY"))


def installation_settings(data_dir: Path | None) -> Settings:
    from remit_common.settings import Settings, load_settings

    if is_deployment(data_dir):
        return load_settings(Settings)
    return DataDir(data_dir or DEFAULT_DATA_DIR).settings()


def admin_token(data_dir: InstallationOption = None) -> None:
    """Print a new API token for the administrator of your own organisation."""
    from remit import operator

    print(operator.administrator_token(installation_settings(data_dir)))


def login_link(
    data_dir: InstallationOption = None,
    email: Annotated[
        str | None, typer.Option(help="Whom it signs in. By default, the administrator.")
    ] = None,
    organization: Annotated[
        str | None, typer.Option(help="An organisation's id. By default, your own.")
    ] = None,
) -> None:
    """Print a link that signs one person in to the console, once, within 10 minutes."""
    from remit import operator

    settings = installation_settings(data_dir)
    print(operator.login_link(settings, email=email, organization_id=organization))


def init(
    name: Annotated[str, typer.Option(help="Your organisation's name.")],
    admin_email: Annotated[str, typer.Option(help="The address of its administrator.")],
    data_dir: InstallationOption = None,
) -> None:
    """Create your own organisation in a new deployment, and print a link that signs you in."""
    from remit import operator

    settings = installation_settings(data_dir)
    if not operator.ensure_own_organization(settings, name=name, admin_email=admin_email):
        raise CommandFailed(
            "Your organisation already exists.",
            "Sign in with `remit login-link`, or add another with `remit create-organization`.",
        )
    print(operator.login_link(settings, email=None, organization_id=None))


def create_organization(
    name: Annotated[str, typer.Option(help="The organisation's name.")],
    admin_email: Annotated[str, typer.Option(help="The address of its administrator.")],
    data_dir: InstallationOption = None,
) -> None:
    """Create another organisation, and print its administrator's API token."""
    from remit import operator

    settings = installation_settings(data_dir)
    print(operator.create_organization(settings, name=name, admin_email=admin_email))
