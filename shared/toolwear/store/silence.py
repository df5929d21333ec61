"""PostgreSQL connections that end when they go silent.

TCP's keep-alives are answered by a proxy or a frozen host, and a time limit for statements would cut off a
migration or a wait for a lock. So a statement that has no answer makes a second connection ask the server
whether that session is still at work.
"""

import secrets
import socket
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any

import psycopg2
from psycopg2 import extensions

ASK_AFTER_S = 10.0
CONNECT_TIMEOUT_S = 10
# The server's own limit, for a client that holds locks and can no longer reach it at all.
SERVER_PATIENCE_S = 30.0
_SLOWEST_UPLOAD_BYTES_S = 500_000

_SESSION = "FROM pg_stat_activity WHERE application_name = %(name)s"
_IS_AT_WORK = f"""SELECT 1 {_SESSION}
    AND (state NOT LIKE 'idle%%' OR state_change > now() - make_interval(secs => %(recent_s)s))"""


def connect(**parameters: Any) -> "_WatchedConnection":
    name = f"toolwear {secrets.token_hex(8)}"  # unlike a process id, it means the same behind a pooler
    connection = _open(parameters | {"application_name": name}, lambda: _keep_or_end(parameters, name))
    connection.cursor().execute(
        "SET idle_in_transaction_session_timeout = %(ms)s; SET tcp_user_timeout = %(ms)s",
        {"ms": round(1000 * SERVER_PATIENCE_S)},
    )
    connection.commit()
    return connection


def allow_for_upload(connection: Any, size_bytes: int) -> None:
    """Until the transaction ends. The server shows a session as idle while a statement is on its way."""
    allowance_s = size_bytes / _SLOWEST_UPLOAD_BYTES_S
    limit_ms = round(1000 * (SERVER_PATIENCE_S + allowance_s))
    connection.cursor().execute("SET LOCAL idle_in_transaction_session_timeout = %s", [limit_ms])
    connection.allowance_s = allowance_s


class _WatchedConnection(extensions.connection):  # type: ignore[misc]
    allowance_s = 0.0

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._lock = threading.Lock()
        self._waiting_since_s: float | None = None
        self._was_silent = False

    def commit(self) -> None:
        self.allowance_s = 0.0
        self.watched(super().commit)

    def rollback(self) -> None:
        self.allowance_s = 0.0
        self.watched(super().rollback)

    def set_isolation_level(self, level: int) -> None:
        """Only autocommit or the server's default. With a named level, libpq would wait unwatched."""
        self.autocommit = level == extensions.ISOLATION_LEVEL_AUTOCOMMIT

    def watched(self, call: Callable[..., None], *arguments: Any) -> None:
        self._waiting_since_s = time.monotonic()
        try:
            call(*arguments)
        except psycopg2.Error as error:
            if self._was_silent:
                raise psycopg2.OperationalError("the connection has gone silent") from error
            raise
        finally:
            with self._lock:
                self._waiting_since_s = None

    def end_if_silent(self, is_at_work: Callable[[], bool]) -> None:
        since_s = self._waiting_since_s
        if since_s is None or time.monotonic() - since_s < ASK_AFTER_S + self.allowance_s or is_at_work():
            return
        with self._lock, suppress(OSError, psycopg2.Error):
            if self._waiting_since_s == since_s:
                self._was_silent = True
                with socket.fromfd(self.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate:
                    duplicate.shutdown(socket.SHUT_RDWR)  # wakes the thread that waits in libpq


class _WatchedCursor(extensions.cursor):  # type: ignore[misc]
    def execute(self, query: Any, vars: Any = None) -> None:
        self.connection.watched(super().execute, query, vars)

    def executemany(self, query: Any, vars_list: Any) -> None:
        self.connection.watched(super().executemany, query, vars_list)


def _open(parameters: dict[str, Any], is_at_work: Callable[[], bool]) -> _WatchedConnection:
    connection: _WatchedConnection = psycopg2.connect(
        **{"connect_timeout": CONNECT_TIMEOUT_S} | parameters,
        connection_factory=_WatchedConnection,
        cursor_factory=_WatchedCursor,
    )
    watch = threading.Thread(target=_watch, args=(weakref.ref(connection), is_at_work), daemon=True)
    watch.start()
    return connection


def _watch(reference: "weakref.ref[_WatchedConnection]", is_at_work: Callable[[], bool]) -> None:
    while (connection := reference()) and not connection.closed:
        connection.end_if_silent(is_at_work)
        del connection  # so that one which nobody closes is still collected
        time.sleep(ASK_AFTER_S / 4)


def _keep_or_end(parameters: dict[str, Any], name: str) -> bool:
    """Whether the session is at work. One that is not is ended, which frees its locks."""
    with suppress(psycopg2.Error), closing(_open(parameters, lambda: False)) as connection:
        cursor, values = connection.cursor(), {"name": name, "recent_s": ASK_AFTER_S / 2}
        cursor.execute(_IS_AT_WORK, values)
        if cursor.fetchone():
            return True
        cursor.execute(f"SELECT pg_terminate_backend(pid) {_SESSION}", values)
    return False
