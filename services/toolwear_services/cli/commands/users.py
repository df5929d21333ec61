"""`toolwear users`."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear_services.cli.options import plant_argument
from toolwear_services.cli.register_access import open_register

if TYPE_CHECKING:
    from toolwear.store.access import UserRole
    from toolwear_services.console.access.accounts import Accounts

_ROLES = click.Choice(["viewer", "planner"])
_name_argument = click.argument("name")
_role_option = click.option(
    "--role", type=_ROLES, default="viewer", show_default=True, help="Only a planner can make changes."
)


@click.group("users")
def command() -> None:
    """Manage the console's logins and API tokens."""


@command.command()
@plant_argument
@_name_argument
@_role_option
def add(plant_file: Path, name: str, role: "UserRole") -> None:
    """Add a user. Asks for the password, or reads it from standard input."""
    _accounts(plant_file).add_user(name, role, _password())
    click.echo(f"{name} can log in as a {role}.")


@command.command()
@plant_argument
@_name_argument
def password(plant_file: Path, name: str) -> None:
    """Set a user's password, and log them out everywhere."""
    _accounts(plant_file).change_user(name, password=_password())
    click.echo(f"{name} has a new password.")


@command.command()
@plant_argument
@_name_argument
@click.argument("role", type=_ROLES)
def role(plant_file: Path, name: str, role: "UserRole") -> None:
    """Change a user's role, and log them out everywhere."""
    _accounts(plant_file).change_user(name, role=role)
    click.echo(f"{name} is now a {role}.")


@command.command()
@plant_argument
@_name_argument
def remove(plant_file: Path, name: str) -> None:
    """Remove a user. Their entries keep their name."""
    _accounts(plant_file).remove_user(name)
    click.echo(f"{name} can no longer log in.")


@command.command("add-token")
@plant_argument
@_name_argument
@_role_option
@click.option("--days", type=click.IntRange(1, 36_500), help="How long it lasts. Default: until revoked.")
def add_token(plant_file: Path, name: str, role: "UserRole", days: int | None) -> None:
    """Make an API token and print it. It cannot be shown again."""
    click.echo(_accounts(plant_file).add_token(name, role, timedelta(days=days) if days else None))


@command.command("revoke-token")
@plant_argument
@_name_argument
def revoke_token(plant_file: Path, name: str) -> None:
    """Revoke an API token at once."""
    _accounts(plant_file).revoke_token(name)
    click.echo(f"The token {name} is revoked.")


@command.command("list")
@plant_argument
def list_(plant_file: Path) -> None:
    """List the users and the tokens."""
    from toolwear.store.access import list_tokens, list_users
    from toolwear_services.cli.terminal import plain_console, table

    plant, database = open_register(plant_file)
    with database.read() as connection:
        users, tokens = list_users(connection), list_tokens(connection)
    found = [("user", u.name, u.role, (u.created_at, None, None)) for u in users] + [
        ("token", t.name, t.role, (t.created_at, t.expires_at, t.revoked_at)) for t in tokens
    ]
    rows = [
        [
            kind,
            name,
            role,
            *(f"{time.astimezone(plant.timezone):%Y-%m-%d}" if time else "-" for time in times),
        ]
        for kind, name, role, times in found
    ]
    headings = ("Kind", "Name", "Role", "Added", "Expires", "Revoked")
    plain_console().print(table(headings, rows) if rows else "No users or tokens.")


def _accounts(plant_file: Path) -> "Accounts":
    from toolwear_services.console.access.accounts import Accounts

    return Accounts(open_register(plant_file)[1])


def _password() -> str:
    """Never an argument, which other users of the computer could see."""
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
