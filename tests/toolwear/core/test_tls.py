"""Every TLS client takes a usual home-made authority, and names the remedy for a refused certificate."""

import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from click.testing import CliRunner

from toolwear.core.tls import certificate_problem, client_context
from toolwear_services.cli import main


@pytest.fixture(autouse=True)
def strict_as_from_python_3_13(monkeypatch):
    def strict(*, make=ssl.create_default_context, **options):
        (context := make(**options)).verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture(scope="module")
def home_made(tmp_path_factory):
    """A server's port, and its authority, made as most guides show it."""
    folder = tmp_path_factory.mktemp("authority")
    (folder / "names").write_text("subjectAltName=IP:127.0.0.1")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {key} -subj /CN=shop -keyout ca.key -out ca.crt",
        f"req {key} -subj /CN=server -keyout key -out request",
        "x509 -req -in request -CA ca.crt -CAkey ca.key -set_serial 1 -extfile names -out crt",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "crt", folder / "key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:  # answers 501
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port, folder / "ca.crt"
        server.shutdown()


def problem(host, port, context):
    try:
        httpx.get(f"https://{host}:{port}", verify=context, trust_env=False, timeout=60)
    except httpx.ConnectError as error:
        return certificate_problem(error)
    return "none"


def test_a_home_made_authority_is_taken_and_each_refusal_has_its_own_remedy(home_made):
    port, authority = home_made
    assert "untrusted" in problem("127.0.0.1", port, ssl.create_default_context(cafile=authority))
    assert problem("127.0.0.1", port, client_context(authority)) == "none"
    assert "Set `ca_file`" in problem("127.0.0.1", port, client_context(None))
    assert "Use a name" in problem("localhost", port, client_context(authority))


def test_grafana_push_takes_it_too(home_made):
    def push(authority):
        env = {"TOOLWEAR_GRAFANA_TOKEN": "token", "REQUESTS_CA_BUNDLE": authority, "CURL_CA_BUNDLE": None}
        return CliRunner().invoke(main, ["grafana", "push", f"https://127.0.0.1:{home_made[0]}"], env=env)

    assert "Set REQUESTS_CA_BUNDLE" in push(None).stderr
    assert "HTTP 501" in push(str(home_made[1])).stderr
