from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from tests.support.messages import rows
from tests.support.proxy import SilentProxy
from toolwear.core.errors import UnavailableError
from toolwear.store import silence
from toolwear.store.database import Database


@pytest.fixture
def proxy(timescale_server, monkeypatch):
    monkeypatch.setattr(silence, "ASK_AFTER_S", 1.0)
    with SilentProxy(timescale_server.port) as proxy:
        yield proxy


@pytest.fixture
def proxied(timescale_server, timescale_url, proxy):
    with closing(
        Database(timescale_url.replace(f":{timescale_server.port}/", f":{proxy.port}/"))
    ) as database:
        yield database


def test_a_connection_that_went_silent_in_the_pool_is_replaced(proxy, proxied):
    rows(proxied, "SELECT 1")
    proxy.silence()
    assert rows(proxied, "SELECT 2") == [(2,)]


def test_a_reader_whose_connection_goes_silent_after_its_last_query_goes_on(proxy, proxied):
    rows(proxied, "SELECT 1")
    with proxied.read():
        proxy.silence()
    assert rows(proxied, "SELECT 2") == [(2,)]


@pytest.mark.parametrize("statement", ["SELECT 1", None], ids=["query", "commit"])
def test_a_silent_transaction_fails_and_frees_its_locks(proxy, proxied, statement):
    with pytest.raises(UnavailableError, match="gone silent"), proxied.write(lock="register") as connection:
        proxy.silence()
        if statement:
            connection.execute(text(statement))
    with proxied.write() as connection:
        connection.execute(text("SET LOCAL lock_timeout = '10s'"))
        connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('register'))"))


def test_a_client_that_is_cut_off_gives_up_and_the_server_frees_its_locks(
    proxy, proxied, timescale_database, monkeypatch
):
    monkeypatch.setattr(silence, "SERVER_PATIENCE_S", 2.0)
    monkeypatch.setattr(silence, "CONNECT_TIMEOUT_S", 2)
    with pytest.raises(UnavailableError), proxied.write(lock="register") as connection:
        proxy.silence(new_ones_too=True)
        connection.execute(text("SELECT 1"))
    with timescale_database.write(lock="register"):
        pass


def test_a_long_statement_and_a_wait_for_a_lock_are_not_cut_off(proxied):
    def work(_):
        with proxied.write(lock="migration") as connection:
            connection.execute(text("SELECT pg_sleep(1.6)"))

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(work, range(2)))


def test_a_reader_holds_no_lock_between_its_queries(timescale_database):
    with timescale_database.read() as reader, timescale_database.write() as writer:
        reader.execute(text("SELECT * FROM windows"))
        writer.execute(text("LOCK TABLE windows NOWAIT"))
