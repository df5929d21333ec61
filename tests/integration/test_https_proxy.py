"""The console behind nginx, set up as the manual shows."""

import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from infra.certificates import loopback_certificate
from infra.downloads import chromium
from infra.servers import Server, free_port
from tests.support.console import busy_shop, client_of, serving
from tests.support.waiting import wait_until
from toolwear_services.console.access.accounts import Accounts
from toolwear_services.console.access.throttle import TRIES_FOR_BOTH

MANUAL = Path(__file__).parents[2] / "docs/administration/cell.md"
PASSWORD = "a long password"


@contextmanager
def nginx(folder, console):
    """Gives its address. Only the manual's port, files and console's address are changed."""
    port, certificate = free_port(), loopback_certificate(folder)
    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    for shown, here in {
        r"listen 443": f"listen 127.0.0.1:{port}",
        r"/etc/ssl/[^;]+": str(certificate.with_key),
        r"http://127\.0\.0\.1:\d+": console,
    }.items():
        site = re.sub(shown, here, site)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder / kind};" for kind in kinds)
    (file := folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log off; {paths}\n{site}}}"
    )
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", file]) as process:
        try:
            wait_until(lambda: process.poll() is not None or Server(None, port).answers())
            assert process.poll() is None
            yield f"https://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def shop(sqlite_database):
    Accounts(sqlite_database).add_user("bea", "planner", PASSWORD)
    return busy_shop(sqlite_database)


@pytest.fixture
def address(shop, tmp_path):
    with (
        serving(shop.plant, shop.database, behind_https_proxy=True) as console,
        nginx(tmp_path, console) as it,
    ):
        yield it


def test_a_planner_logs_in_acts_and_logs_out_in_chromium(shop, address):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium()).new_page(ignore_https_errors=True)
        page.set_default_timeout(60_000)
        page.goto(f"{address}/changes/")  # its redirects must stay on HTTPS, and on the proxy's port
        page.get_by_label("Name").fill("Bea")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("link", name="Mark changed: T1").first.click()
        page.get_by_role("button", name="Confirm the change").click()
        expect(page.get_by_role("status")).to_contain_text("mill T1 replaced", timeout=60_000)
        assert page.url.startswith(f"{address}/changes")
        [cookie] = page.context.cookies()
        assert cookie["secure"] and cookie["httpOnly"]
        page.get_by_role("button", name="Log out").click()
        page.wait_for_url(f"{address}/login")
        assert page.context.cookies() == []
    assert shop.entries()[-1].author == "bea"
    with client_of(address, cookies={cookie["name"]: cookie["value"]}) as client:
        assert client.get("/api/v1/tools").status_code == 401


def test_wrong_passwords_hold_up_only_the_tablet_on_which_they_were_typed(address, caplog):
    def tablet(own_address):
        return client_of(address, transport=httpx.HTTPTransport(verify=False, local_address=own_address))

    def log_in(client, password):
        return client.post("/login", data={"name": "bea", "password": password}).status_code

    with tablet("127.0.0.2") as one, tablet("127.0.0.3") as other:
        assert [log_in(one, "mistyped") for _ in range(TRIES_FOR_BOTH)] == [403] * TRIES_FOR_BOTH
        assert (log_in(one, PASSWORD), log_in(other, PASSWORD)) == (429, 200)
        assert "A login from 127.0.0.2 failed" in caplog.text
        # Above nginx's default limit, so the answer must be the console's own.
        assert "detail" in other.post("/api/v1/import-queue", content=b"\0" * 2**21).json()
