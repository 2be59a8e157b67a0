"""The TLS context that every client uses, and explanations of certificate errors."""

import ssl
from pathlib import Path

# OpenSSL's X509_V_ERR_ codes for the faults that only strict checking looks for, such as a
# missing key usage or key id.
_STRICT_FAULTS = {78, *range(80, 94)}


def client_context(
    strict: bool | None,
    ca_file: Path | None = None,
    cert_file: Path | None = None,
    key_file: Path | None = None,
) -> ssl.SSLContext:
    """A context that always verifies the chain and the host name.

    `strict` also holds each certificate to RFC 5280. None leaves that to Python, which does so
    from 3.13 on.
    """
    context = ssl.create_default_context(cafile=ca_file)
    if strict:
        context.verify_flags |= ssl.VERIFY_X509_STRICT
    elif strict is not None:
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if cert_file:
        context.load_cert_chain(cert_file, key_file)
    return context


def certificate_fault(error: BaseException, ca_setting: str = "SSL_CERT_FILE") -> str | None:
    """If a server's certificate caused the error, say what is wrong and which setting to change."""
    # aiohttp wraps OpenSSL's error in one of the same type, which lacks its fields.
    cause = error if hasattr(error, "verify_code") else error.__cause__
    if not isinstance(cause, ssl.SSLCertVerificationError):
        return None
    if cause.verify_code in _STRICT_FAULTS:
        return (
            f"its certificate fails strict X.509 checks: {cause.verify_message}. Issue it again, "
            "or set CASHOUT_TLS_STRICT=false, which still verifies the chain and the host name"
        )
    return f"its certificate is not trusted: {cause.verify_message} ({ca_setting})"
