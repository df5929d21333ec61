"""Beyond loopback no password crosses the network in the clear."""

import logging
import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from tests.support.console import client_of, serving
from tests.support.waiting import wait_until
from toolwear.core.errors import ToolwearError
from toolwear_services.console import server
from toolwear_services.console.access import certificates, hashing
from toolwear_services.console.access.accounts import Accounts
from toolwear_services.console.access.certificates import OwnCertificate, fingerprint, own_names

ANN = {"name": "ann", "password": "ann's long password"}
NOW = datetime(2030, 1, 1, tzinfo=UTC)
NAMES = own_names("192.0.2.7", ["tools.example.com"])


@pytest.fixture
def plant(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(hashing, "_COST", (64, 8, 1))
    Accounts(shop.database).add_user(role="planner", **ANN)
    return shop.plant.model_copy(update={"data_folder": tmp_path / "data"})


@pytest.fixture
def own(tmp_path):
    return OwnCertificate(tmp_path / "data" / "console")


def strictly_trusting(own):
    context = ssl.create_default_context(cafile=own.authority_file)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def shown_to(name, address, own):
    with (
        socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as plain,
        strictly_trusting(own).wrap_socket(plain, server_hostname=name) as connection,
    ):
        return connection.getpeercert(binary_form=True)


def test_on_the_network_it_serves_https_with_its_own_certificate(plant, shop, own, caplog):
    caplog.set_level(logging.INFO)
    with (
        serving(plant, shop.database, host="0.0.0.0", names=("Tools.example.com", "192.0.2.7")) as address,
        client_of(address, verify=strictly_trusting(own)) as client,
    ):
        assert address.startswith("https://")
        assert "Secure" in client.post("/login", data=ANN).history[0].headers["set-cookie"]
        assert all(shown_to(name, address, own) for name in ("localhost", "tools.example.com", "192.0.2.7"))
        plain = address.replace("https", "http")
        assert client.get(f"{plain}/changes?hours=8").url == f"{address}/changes?hours=8"
        posted = client.post(f"{plain}/login", data=ANN)
        assert posted.status_code == 400 and "https://" in posted.text and "set-cookie" not in posted.headers
    assert fingerprint(own.with_key) in caplog.text and fingerprint(own.authority_file) in caplog.text
    keys = [file for file in own.with_key.parent.iterdir() if b"PRIVATE KEY" in file.read_bytes()]
    assert [file.stat().st_mode & 0o777 for file in keys] == [0o600, 0o600]


def test_a_running_console_takes_up_its_renewed_certificate(plant, shop, own, monkeypatch):
    monkeypatch.setattr(server, "_TICKS_BETWEEN_RENEWALS", 1)
    with serving(plant, shop.database, host="0.0.0.0") as address:
        first = shown_to("localhost", address, own)
        monkeypatch.setattr(certificates, "_RENEWED_BEFORE", timedelta(days=400))
        wait_until(lambda: shown_to("localhost", address, own) != first)


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_behind_a_proxy_it_makes_none_but_needs_a_login_and_its_cookie_is_secure(plant, shop, own, host):
    with (
        serving(plant, shop.database, host=host, behind_https_proxy=True) as address,
        client_of(address) as client,
    ):
        assert address.startswith("http://") and client.get("/api/v1/fleet").status_code == 401
        assert "Secure" in client.post("/login", data=ANN).history[0].headers["set-cookie"]
    assert not own.with_key.exists()


@pytest.mark.parametrize(
    ("days", "names", "kept"),
    [
        (200, NAMES, [True, True]),
        (330, NAMES, [True, False]),
        (-400, NAMES, [True, False]),
        (0, own_names("192.0.2.8", []), [True, False]),
        (0, own_names("192.0.2.7", ["other.example.com"]), [False, False]),
    ],
)
def test_only_a_new_name_needs_a_new_authority(own, days, names, kept):
    own.renew(NAMES, NOW)
    before = {file: fingerprint(file) for file in (own.authority_file, own.with_key)}
    own.renew(names, NOW + timedelta(days=days))
    assert [fingerprint(file) == old for file, old in before.items()] == kept


def test_its_authority_cannot_vouch_for_another_site(own, monkeypatch):
    own.renew(NAMES, datetime.now(UTC))
    monkeypatch.setattr(certificates, "_permitted", lambda _: {x509.DNSName("bank.example.org")})
    own.renew([x509.DNSName("bank.example.org")], datetime.now(UTC))
    command = ["openssl", "verify", "-CAfile", own.authority_file, own.with_key]
    assert "permitted subtree violation" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_damaged_file_is_made_again_and_an_unusable_folder_is_named(own):
    own.renew(NAMES, NOW)
    own.with_key.write_text("")
    own.renew(NAMES, NOW)
    assert fingerprint(own.with_key)
    with pytest.raises(ToolwearError, match="set data_folder"):
        OwnCertificate(own.with_key / "console").renew(NAMES, NOW)
