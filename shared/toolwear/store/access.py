"""The console's users, their sessions, and API tokens."""

from datetime import datetime
from typing import Literal

import msgspec
from sqlalchemy import ColumnElement, Connection, or_, select

from toolwear.store.access_tables import api_tokens, sessions, users
from toolwear.store.rows import fetch, fetch_first, insert_all, save_all

ACCESS_LOCK = "access"
UserRole = Literal["viewer", "planner"]


class User(msgspec.Struct, frozen=True):
    name: str
    role: UserRole
    password_hash: str
    created_at: datetime


class Token(msgspec.Struct, frozen=True):
    digest: str
    name: str
    role: UserRole
    created_at: datetime
    expires_at: datetime | None = None
    revoked_at: datetime | None = None


def list_users(connection: Connection) -> list[User]:
    return fetch(connection, User, select(users).order_by(users.c.name))


def read_user(connection: Connection, name: str) -> User | None:
    return fetch_first(connection, User, select(users).where(users.c.name == name))


def save_user(connection: Connection, user: User) -> None:
    """Ends the user's sessions."""
    connection.execute(sessions.delete().where(sessions.c.user_name == user.name))
    save_all(connection, users, [user])


def drop_user(connection: Connection, name: str) -> None:
    connection.execute(users.delete().where(users.c.name == name))


def add_session(connection: Connection, digest: str, name: str, now: datetime, expires_at: datetime) -> None:
    connection.execute(sessions.delete().where(sessions.c.expires_at <= now))
    insert_all(connection, sessions, [{"digest": digest, "user_name": name, "expires_at": expires_at}])


def user_of_session(connection: Connection, digest: str, now: datetime) -> User | None:
    query = select(users).join(sessions).where(sessions.c.digest == digest, sessions.c.expires_at > now)
    return fetch_first(connection, User, query)


def drop_session(connection: Connection, digest: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == digest))


def list_tokens(connection: Connection) -> list[Token]:
    return fetch(connection, Token, select(api_tokens).order_by(api_tokens.c.created_at))


def valid_tokens(connection: Connection, now: datetime, **matching: str) -> list[Token]:
    return fetch(connection, Token, select(api_tokens).where(*_valid(now)).filter_by(**matching))


def save_token(connection: Connection, token: Token) -> None:
    save_all(connection, api_tokens, [token])


def _valid(now: datetime) -> tuple[ColumnElement[bool], ...]:
    token = api_tokens.c
    return token.revoked_at.is_(None), or_(token.expires_at.is_(None), token.expires_at > now)
