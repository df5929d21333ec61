"""The certificate that the console makes for itself, and the authority that signs it.

People trust the authority once, so a renewal or a new address needs nothing from them.
"""

import ipaddress
import logging
import os
import re
import socket
import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from toolwear.core.errors import ToolwearError

_log = logging.getLogger(__name__)
_LASTS = timedelta(days=365)  # Apple's devices refuse a long one
_RENEWED_BEFORE = timedelta(days=60)
# Fixed, so that a wrong clock never costs the authority that people have trusted.
_AUTHORITY_DATES = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class _Signed:
    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate


class OwnCertificate:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.authority_file = folder / "authority.crt"  # public, unlike the other two
        self._authority_with_key = folder / "authority-private.pem"
        self.with_key = folder / "console-private.pem"

    def renew(self, names: Collection[x509.GeneralName], now: datetime) -> None:
        """Makes what is missing, lacks one of the names or will soon expire."""
        try:
            self._folder.parent.mkdir(parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            with FileLock(self._folder / "lock"):
                authority = self._authority({name for name in names if isinstance(name, x509.DNSName)})
                own = _read(self.with_key)
                if not (own and _serves(own.certificate, authority, names, now)):
                    _write(self.with_key, _private_pem(_new_certificate(authority, names, now)))
        except OSError as error:
            raise ToolwearError(
                f"Cannot keep the console's certificate in {self._folder}: {error.strerror}. "
                "Correct that folder's permissions, or set data_folder."
            ) from error

    def _authority(self, names: set[x509.DNSName]) -> _Signed:
        authority = _read(self._authority_with_key)
        if not (authority and names <= _permitted(authority.certificate)):
            if self.authority_file.exists():
                _log.warning(
                    "The console has made a new authority, because its names changed or the old one was "
                    "damaged. Have browsers and programs trust %s again.",
                    self.authority_file,
                )
            authority = _new_authority(names)
            _write(self._authority_with_key, _private_pem(authority))
        public = authority.certificate.public_bytes(serialization.Encoding.PEM)
        if not self.authority_file.exists() or self.authority_file.read_bytes() != public:
            self.authority_file.write_bytes(public)
        return authority


def own_names(listening_on: str, given: Iterable[str]) -> set[x509.GeneralName]:
    """The names and addresses by which people can reach a console that listens on that address."""
    address, computer = ipaddress.ip_address(listening_on), socket.gethostname()
    hosts = {"localhost", "127.0.0.1", "::1", computer, f"{computer.partition('.')[0]}.local", *given}
    if address.is_unspecified:
        family = socket.AF_INET if address.version == 4 else socket.AF_INET6
        hosts |= {a.address for card in psutil.net_if_addrs().values() for a in card if a.family == family}
    names: set[x509.GeneralName] = set()
    for host in hosts | {listening_on}:
        try:
            if not (parsed := ipaddress.ip_address(host.partition("%")[0])).is_unspecified:
                names.add(x509.IPAddress(parsed))
        except ValueError:
            if re.fullmatch(r"[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)*", host):  # a computer's name may be anything
                names.add(x509.DNSName(host.lower()))
    return names


def fingerprint(file: Path) -> str:
    return x509.load_pem_x509_certificate(file.read_bytes()).fingerprint(hashes.SHA256()).hex(":").upper()


def _permitted(authority: x509.Certificate) -> set[x509.GeneralName]:
    constraints = authority.extensions.get_extension_for_class(x509.NameConstraints).value
    return set(constraints.permitted_subtrees or ())


def _serves(
    certificate: x509.Certificate, authority: _Signed, names: Collection[x509.GeneralName], now: datetime
) -> bool:
    held = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return (
        certificate.issuer == authority.certificate.subject
        and set(names) <= set(held)
        and certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - _RENEWED_BEFORE
    )


def _new_authority(names: Collection[x509.DNSName]) -> _Signed:
    key = ec.generate_private_key(ec.SECP256R1())
    # Browsers mix up two authorities that have one name.
    mark = x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest.hex()[:12]
    title = _title(f"toolwear console authority {mark}")
    draft = _draft(key, title, *_AUTHORITY_DATES, is_authority=True).issuer_name(title)
    # So that whoever steals its key cannot pose as another site to the browsers that trust it.
    draft = draft.add_extension(x509.NameConstraints(list(names), None), critical=True)
    return _Signed(key, draft.sign(key, hashes.SHA256()))


def _new_certificate(authority: _Signed, names: Collection[x509.GeneralName], now: datetime) -> _Signed:
    key = ec.generate_private_key(ec.SECP256R1())
    signer = x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    since = now - timedelta(days=7)  # a tablet's clock may be behind
    draft = (
        _draft(key, _title("toolwear console"), since, now + _LASTS, is_authority=False)
        .issuer_name(authority.certificate.subject)
        .add_extension(signer, critical=False)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
    )
    return _Signed(key, draft.sign(authority.key, hashes.SHA256()))


def _draft(
    key: ec.EllipticCurvePrivateKey, title: x509.Name, since: datetime, until: datetime, *, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(title)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(since)
        .not_valid_after(until)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _title(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _private_pem(signed: _Signed) -> bytes:
    pem = serialization.Encoding.PEM
    key = signed.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return key + signed.certificate.public_bytes(pem)


def _read(file: Path) -> _Signed | None:
    try:
        pem = file.read_bytes()
        key, certificate = serialization.load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
    except (FileNotFoundError, ValueError):
        return None
    return _Signed(key, certificate) if isinstance(key, ec.EllipticCurvePrivateKey) else None


def _write(file: Path, pem: bytes) -> None:
    """A temporary file is readable by its owner alone from its first moment."""
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
        partial.write(pem)
        partial.flush()
        os.fsync(partial.fileno())
    Path(partial.name).replace(file)
