"""Users, sessions and API tokens."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from toolwear.core.errors import ToolwearError
from toolwear.shop.register.checks import checked_author
from toolwear.store import access as store
from toolwear.store.access import ACCESS_LOCK, Token, User, UserRole
from toolwear.store.database import Connection, Database
from toolwear_services.console.access.hashing import digest_of, hash_password, is_password, new_secret

PASSWORD_VARIABLE = "TOOLWEAR_CONSOLE_PASSWORD"
FIRST_USER = "planner"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
_NAME = re.compile(r"\w[\w.@'-]{0,63}")  # no space, so that no user can pass for "token erp"


@dataclass(frozen=True)
class Person:
    name: str  # as the register records it
    role: UserRole

    @property
    def may_plan(self) -> bool:
        return self.role == "planner"


class Accounts:
    """Names are not case-sensitive: tablets capitalise what is typed."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_user(self, name: str, role: UserRole, password: str) -> None:
        user = User(_checked_name(name), role, _checked_hash(password), datetime.now(UTC))
        with self._database.write(lock=ACCESS_LOCK) as connection:
            if store.read_user(connection, user.name):
                raise ToolwearError(f"The user {user.name} already exists.")
            store.save_user(connection, user)

    def change_user(self, name: str, role: UserRole | None = None, password: str | None = None) -> None:
        """Logs the user out everywhere."""
        new_hash = None if password is None else _checked_hash(password)
        with self._database.write(lock=ACCESS_LOCK) as connection:
            old = _existing(connection, name)
            new = replace(old, role=role or old.role, password_hash=new_hash or old.password_hash)
            store.save_user(connection, new)

    def remove_user(self, name: str) -> None:
        with self._database.write(lock=ACCESS_LOCK) as connection:
            store.drop_user(connection, _existing(connection, name).name)

    def ensure_first_user(self) -> None:
        """Makes the first login from the environment. Raises ToolwearError if nobody could get in."""
        with self._database.read() as connection:
            if store.list_users(connection):
                return
            tokens = store.valid_tokens(connection, datetime.now(UTC))
        if password := os.environ.get(PASSWORD_VARIABLE):
            try:
                self.add_user(FIRST_USER, "planner", password)
            except ToolwearError as error:
                raise type(error)(f"Cannot make a login from {PASSWORD_VARIABLE}. {error}") from None
        elif not tokens:
            raise ToolwearError(
                "The console needs a login here, and there is no user yet. Add one with "
                f"`toolwear users add PLANT NAME --role planner`, or set {PASSWORD_VARIABLE}."
            )

    def log_in(self, name: str, password: str, lasts: timedelta) -> str | None:
        """The new session's secret, if the password is right."""
        name, now = plain_name(name), datetime.now(UTC)
        with self._database.read() as connection:
            user = store.read_user(connection, name) if _NAME.fullmatch(name) else None
        if not is_password(password, user.password_hash if user else None):
            return None
        secret = new_secret()
        with self._database.write(lock=ACCESS_LOCK) as connection:
            if store.read_user(connection, name) != user:
                return None  # changed while the password was being checked
            store.add_session(connection, digest_of(secret), name, now, now + lasts)
        return secret

    def log_out(self, secret: str) -> None:
        with self._database.write() as connection:
            store.drop_session(connection, digest_of(secret))

    def of_session(self, secret: str) -> Person | None:
        with self._database.read() as connection:
            user = store.user_of_session(connection, digest_of(secret), datetime.now(UTC))
        return Person(user.name, user.role) if user else None

    def add_token(self, name: str, role: UserRole, lasts: timedelta | None = None) -> str:
        """The token, which cannot be shown again."""
        name, secret, now = _checked_name(name), f"tw_{new_secret()}", datetime.now(UTC)
        with self._database.write(lock=ACCESS_LOCK) as connection:
            if store.valid_tokens(connection, now, name=name):
                raise ToolwearError(f"The token {name} already exists. Revoke it, or choose another name.")
            store.save_token(
                connection, Token(digest_of(secret), name, role, now, now + lasts if lasts else None)
            )
        return secret

    def revoke_token(self, name: str) -> None:
        now = datetime.now(UTC)
        with self._database.write(lock=ACCESS_LOCK) as connection:
            tokens = store.valid_tokens(connection, now, name=_checked_name(name))
            if not tokens:
                raise ToolwearError(f"No valid token is named {name}. `toolwear users list` shows them.")
            store.save_token(connection, replace(tokens[0], revoked_at=now))

    def of_token(self, secret: str) -> Person | None:
        with self._database.read() as connection:
            tokens = store.valid_tokens(connection, datetime.now(UTC), digest=digest_of(secret))
        return Person(f"token {tokens[0].name}", tokens[0].role) if tokens else None


def plain_name(typed: str) -> str:
    return typed.strip().casefold()


def _checked_name(typed: str) -> str:
    if not _NAME.fullmatch(name := plain_name(typed)):
        raise ToolwearError("A name must be one word of at most 64 letters, digits and . @ ' - _")
    return checked_author(name)


def _checked_hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise ToolwearError(f"A password must have {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    return hash_password(password)


def _existing(connection: Connection, name: str) -> User:
    user = store.read_user(connection, _checked_name(name))
    if user is None:
        raise ToolwearError(f"There is no user {name}. `toolwear users list` shows them.")
    return user
