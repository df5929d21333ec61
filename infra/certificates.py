"""A throw-away certificate for servers on loopback."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    public: Path  # self-signed, so clients take it as their authority
    with_key: Path


def loopback_certificate(folder: Path) -> Certificate:
    key, public, both = folder / "server.key", folder / "server.crt", folder / "server.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", "/CN=test"]
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    uses = ["-addext", "keyUsage=digitalSignature,keyEncipherment,keyCertSign"]  # for strict clients
    subprocess.run([*request, *names, *uses, "-keyout", key, "-out", public], check=True, capture_output=True)
    both.write_text(key.read_text() + public.read_text())
    return Certificate(public, both)
