"""Checking a server's certificate, alike for every client and on every version of Python."""

import ssl
from pathlib import Path

from toolwear.core.errors import ToolwearError

_NOT_YET_VALID, _EXPIRED, _OTHER_NAME, _OTHER_ADDRESS = 9, 10, 62, 64  # OpenSSL's codes


def client_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ToolwearError(
            f"Cannot use ca_file {ca_file}: {error.strerror}. It must be a readable PEM file."
        ) from error
    # From Python 3.13 the default refuses an authority without a keyUsage extension, which is what
    # `openssl req -x509` makes. Signatures, dates and names are checked all the same.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def certificate_problem(error: BaseException | None, authority_setting: str = "`ca_file`") -> str | None:
    """Where a refused certificate caused the error, the words that follow the server's name."""
    while error and not isinstance(error, ssl.SSLCertVerificationError):
        wrapped = (each for each in error.args if isinstance(each, BaseException))
        error = next(wrapped, None) or error.__cause__ or error.__context__
    if not isinstance(error, ssl.SSLCertVerificationError):
        return None
    if error.verify_code in (_NOT_YET_VALID, _EXPIRED):
        remedy = "Check this computer's clock. If it is right, renew the server's certificate."
    elif error.verify_code in (_OTHER_NAME, _OTHER_ADDRESS):
        remedy = "Use a name or an address that is in the certificate, or make one that has this one."
    else:
        remedy = f"Set {authority_setting} to the authority that signed it."
    return f"has an untrusted certificate: {error.verify_message.rstrip('.')}. {remedy}"
