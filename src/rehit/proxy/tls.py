"""TLS on both sides. Files are read at start-up, so that a bad one stops it."""

import ssl
from pathlib import Path

from rehit.errors import UserError


def server_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # Without one, OpenSSL would prompt for it.
    except OSError as error:
        files = f"--tls-cert {certificate}" + (f", --tls-key {key}" if key else "")
        raise UserError(f"{files}: {_cause(error, 'a PEM certificate and its unencrypted key')}") from None
    return context


def client_context(ca_bundle: Path | None) -> ssl.SSLContext:
    """Trusts the system's authorities, or those of SSL_CERT_FILE and SSL_CERT_DIR, and the bundle."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca_bundle:
        try:
            context.load_verify_locations(ca_bundle)
        except OSError as error:
            raise UserError(f"--ca-bundle {ca_bundle}: {_cause(error, 'PEM certificates')}") from None
    return context


def _cause(error: OSError, expected: str) -> str:
    return f"expected {expected}" if isinstance(error, ssl.SSLError) else str(error.strerror)
