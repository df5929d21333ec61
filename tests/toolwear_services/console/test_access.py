import re
import ssl
import threading
from datetime import timedelta

import httpx
import pytest

from infra.certificates import loopback_certificate
from tests.support.console import browsing, busy_shop, client_of, serving, words
from toolwear.core.errors import ToolwearError
from toolwear.store.access import list_tokens, list_users
from toolwear_services.console.access import hashing, throttle
from toolwear_services.console.access.accounts import PASSWORD_VARIABLE, Accounts
from toolwear_services.console.sections import SECTIONS
from toolwear_services.console.server import Console

MEASUREMENT = {"machine": "mill", "pocket": "1", "wear_um": 200}
ANN, BOB = (
    {"name": "ann", "password": "ann's long password"},
    {"name": "bob", "password": "bob's long password"},
)
POSTS = [
    f"{prefix}{path}" for s in SECTIONS for path in (*s.actions, *s.uploads) for prefix in ("/do", "/api/v1")
]


@pytest.fixture(autouse=True)
def cheap_hashes(monkeypatch):
    monkeypatch.setattr(hashing, "_COST", (64, 8, 1))


@pytest.fixture
def accounts(shop):
    accounts = Accounts(shop.database)
    accounts.add_user(role="planner", **ANN)
    accounts.add_user(role="viewer", **BOB)
    return accounts


@pytest.fixture
def guarded(shop, accounts):
    with browsing(shop.plant, shop.database, login=True) as client:
        yield client


def test_without_a_login_it_listens_on_loopback_and_answers_no_other_name_or_proxy(client):
    assert client.base_url.host == "127.0.0.1"
    for host in ("localhost:8300", "[::1]:8300", "127.0.0.1"):
        assert client.get("/", headers={"Host": host}).status_code == 200
    for host in ("shop.example", "localhost.shop.example", "127.0.0.1.shop.example:8300", "[", ""):
        assert client.get("/api/v1/fleet", headers={"Host": host}).status_code == 400
    assert "login = true" in words(client.get("/", headers={"X-Forwarded-For": "192.0.2.1"}))


def test_no_other_site_can_post(shop, client):
    del client.headers["Origin"]
    foreign = [{"Origin": "http://shop.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}]
    foreign += [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
    for headers in foreign:
        assert {client.post(address, headers=headers).status_code for address in (*POSTS, "/login")} == {403}
    assert client.post("/do/measure", data=MEASUREMENT).status_code == 403
    assert shop.entries("measure") == []
    assert (
        client.post("/api/v1/measure", json=MEASUREMENT).status_code == 200
    )  # a program sends neither header


def test_any_other_address_needs_a_login_and_a_first_user(shop, monkeypatch):
    with (
        pytest.raises(ToolwearError, match="no user yet"),
        serving(shop.plant, shop.database, host="0.0.0.0"),
    ):
        pass
    monkeypatch.setenv(PASSWORD_VARIABLE, "the first password")
    with browsing(shop.plant, shop.database, host="0.0.0.0") as client:
        assert client.get("/").url.path == "/login"
        assert (
            client.post("/login", data={"name": "planner", "password": "the first password"}).url.path == "/"
        )
    monkeypatch.setenv(PASSWORD_VARIABLE, "a later password")
    accounts = Accounts(shop.database)
    accounts.ensure_first_user()
    assert accounts.log_in("planner", "a later password", timedelta(hours=1)) is None


def test_an_unknown_user_gets_nothing_but_the_login_page(guarded):
    guarded.cookies.set("toolwear_name", "ann")
    guarded.cookies.set("toolwear_session", "made-up")
    reads = [f"/api/v1{re.sub('{.*}', '1', path)}" for section in SECTIONS for path in section.reads]
    for address in (*reads, "/api/v1/schedule.csv", "/api/v1/tools.csv", "/api/v1/openapi.json"):
        assert guarded.get(address).status_code == 401
    for address in (*(section.address for section in SECTIONS), "/tools/1", "/api"):
        assert guarded.get(address).url.path == "/login"
    assert {
        guarded.post(address, headers={"Accept": "application/json"}).status_code for address in POSTS
    } == {401}
    assert guarded.get("/static/%2e%2e/app.py").status_code == 404


def test_a_planner_acts_under_their_name_until_they_log_out(shop, guarded):
    answer = guarded.post("/login", data=ANN | {"name": " Ann", "back": "/changes?hours=8"})
    assert answer.url.raw_path == b"/changes?hours=8"
    assert re.search("HttpOnly.*SameSite=lax", answer.history[0].headers["set-cookie"])
    guarded.post("/do/measure", data=MEASUREMENT)
    assert [entry.author for entry in shop.entries("measure")] == ["ann"]
    cookie = guarded.cookies["toolwear_session"]
    with client_of(str(guarded.base_url), headers={"Cookie": f"toolwear_session={cookie}"}) as copy:
        assert copy.get("/api/v1/fleet").status_code == 200
        assert copy.post("/api/v1/measure", json=MEASUREMENT).status_code == 403  # a cookie needs an origin
        guarded.post("/logout")
        assert copy.get("/api/v1/fleet").status_code == 401


def test_a_viewer_reads_but_sees_no_form_and_can_post_nothing(shop, guarded):
    guarded.post("/login", data=BOB)
    life = shop.tool().life.id
    for address in (
        *(s.address for s in SECTIONS),
        "/machines/mill",
        f"/tools/{life}",
        f"/tools/{life}/change",
    ):
        page = guarded.get(address)
        assert "bob (viewer)" in page.text and 'action="/do' not in page.text
    assert {guarded.post(address).status_code for address in POSTS} == {403}


def test_a_login_never_leads_to_another_site(guarded):
    for back in ("//shop.example", "/\\shop.example", "https://shop.example", "/\t/shop.example"):
        assert (
            guarded.post("/login", data=ANN | {"back": back}, follow_redirects=False).headers["location"]
            == "/"
        )


def test_tokens_carry_their_role_and_name_until_revoked(shop, accounts, guarded):
    del guarded.headers["Origin"]
    erp, wall = (
        {"Authorization": f"Bearer {accounts.add_token(*given)}"}
        for given in (("erp", "planner"), ("wall", "viewer"))
    )
    assert (
        guarded.post("/api/v1/measure", json=MEASUREMENT, headers=erp).json()["entry"]["author"]
        == "token erp"
    )
    assert guarded.post("/api/v1/measure", json=MEASUREMENT, headers=wall).status_code == 403
    accounts.revoke_token("erp")
    assert [guarded.get("/api/v1/fleet", headers=each).status_code for each in (erp, wall)] == [401, 200]


def test_sessions_and_tokens_end_and_no_secret_is_stored(database):
    accounts, hour = Accounts(database), timedelta(hours=1)
    accounts.add_user(role="planner", **ANN)
    assert accounts.of_session(accounts.log_in(**ANN, lasts=-hour)) is None
    assert accounts.of_token(accounts.add_token("old", "viewer", -hour)) is None
    token = accounts.add_token("old", "viewer")
    with database.read() as connection:
        stored = repr((list_users(connection), list_tokens(connection)))
    assert token not in stored and ANN["password"] not in stored
    for end in (
        lambda: accounts.change_user("ann", password=ANN["password"]),
        lambda: accounts.remove_user("ann"),
    ):
        session = accounts.log_in(**ANN, lasts=hour)
        assert accounts.of_session(session).name == "ann"
        end()
        assert accounts.of_session(session) is None
    assert accounts.log_in("a\0b", "whatever it is", hour) is None


def test_wrong_passwords_are_throttled_and_do_not_tell_who_exists(guarded):
    tries = [guarded.post("/login", data=ANN | {"password": "a wrong guess"}) for _ in range(5)]
    assert words(tries[0]) == words(
        guarded.post("/login", data={"name": "nobody", "password": "a wrong guess"})
    )
    right = guarded.post("/login", data=ANN)
    assert right.status_code == 429 and int(right.headers["retry-after"]) > 600
    assert guarded.post("/login", data=BOB).url.path == "/"


def test_the_throttle_lifts_spares_the_owner_elsewhere_and_stops_spread_guessing():
    now_s = [0.0]
    guard = throttle.Throttle(lambda: now_s[0])
    assert [guard.wait_s("ann", "a") for _ in range(6)] == [0] * 5 + [throttle.WINDOW_S]
    assert guard.wait_s("ann", "b") == 0
    assert sum(guard.wait_s(f"user {n}", "c") == 0 for n in range(200)) == throttle.TRIES_FOR_AN_ADDRESS
    assert sum(guard.wait_s("bob", f"host {n}") == 0 for n in range(200)) == throttle.TRIES_FOR_A_NAME
    now_s[0] += throttle.WINDOW_S
    assert guard.wait_s("ann", "a") == 0


def test_with_a_certificate_it_serves_only_https_and_its_cookie_is_secure(shop, accounts, tmp_path):
    certificate = loopback_certificate(tmp_path)
    trust = ssl.create_default_context(cafile=certificate.public)
    settings = {"login": True, "certificate": certificate.with_key}
    with (
        serving(shop.plant, shop.database, **settings) as address,
        client_of(address, verify=trust) as client,
    ):
        assert "Secure" in client.post("/login", data=ANN).history[0].headers["set-cookie"]
    with (
        pytest.raises(ToolwearError, match="PEM"),
        serving(shop.plant, shop.database, certificate=certificate.public),
    ):
        pass


def test_a_taken_port_is_named(sqlite_database):
    shop = busy_shop(sqlite_database)
    with serving(shop.plant, sqlite_database) as address:
        settings = shop.plant.console.model_copy(update={"port": httpx.URL(address).port})
        with pytest.raises(ToolwearError, match=f"port {settings.port}: .* in use"):
            Console(shop.plant.model_copy(update={"console": settings}), sqlite_database, threading.Event())
