"""The certificates that a TLS camera is verified against, and the reason when that fails.

FFmpeg verifies every connection, but reports any failure as EIO. Python's `ssl` module makes a
separate handshake, which sends no credentials, to find the cause.
"""

import re
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

from daaf.errors import InputError, Parameter
from daaf.io.video.capture.connection import CaptureError

_DEFAULT_TLS_PORTS = {"https": 443, "rtsps": 322, "rtmps": 443}
_NAME_MISMATCH_CODES = 62, 64  # OpenSSL's X509_V_ERR_HOSTNAME_MISMATCH and IP_ADDRESS_MISMATCH.
_UNKNOWN_ISSUER_CODES = 2, 18, 19, 20, 21
_PEM_CERTIFICATE = re.compile(f"{ssl.PEM_HEADER}.*?{ssl.PEM_FOOTER}", re.DOTALL)


def is_tls_url(source: str | int) -> bool:
    return str(source).partition("://")[0].lower() in _DEFAULT_TLS_PORTS


def validate_certificate_file(path: Path) -> None:
    """Raise `InputError` unless `path` holds at least one PEM certificate."""
    try:
        ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise InputError(
            t"expected {Parameter('certificate')} to be a certificate in PEM format, which "
            t"contains the line {ssl.PEM_HEADER}; got {path}",
            code="invalid_certificate",
        ) from None
    except OSError as error:
        reason = error.strerror
        raise InputError(t"cannot read {path}: {reason}", code="unreadable_certificate") from error


def build_tls_options(url: str, certificate_path: Path | None, timeout: float) -> dict[str, str]:
    """Return FFmpeg's options for a verified connection to `url`.

    Args:
        url: With any scheme, since a server may redirect to TLS.
        certificate_path: Trusted instead of the system's authorities. If it holds the camera's own
            certificate, that identifies the camera, whichever host name it states.
        timeout: Seconds for the handshake that fetches the camera's certificate.
    """
    options = {"tls_verify": "1"}
    # The GnuTLS in PyAV's Linux wheel looks for the system's authorities only at Red Hat's path.
    if ca_file := certificate_path or ssl.get_default_verify_paths().cafile:
        options["ca_file"] = str(ca_file)
    if certificate_path and (name := _fetch_pinned_name(url, certificate_path, timeout)):
        options["verifyhost"] = name
    return options


def check_certificate(url: str, certificate_path: Path | None, timeout: float) -> None:
    """Raise a `CaptureError` with the cause if the certificate of `url` fails verification."""
    context = _create_context(certificate_path)
    context.check_hostname = not (
        certificate_path and _fetch_pinned_name(url, certificate_path, timeout)
    )
    try:
        _open_connection(url, context, timeout).close()
    except ssl.SSLCertVerificationError as error:
        reason, code = f"its certificate is invalid ({error.verify_message})", "certificate_invalid"
        if error.verify_code in _NAME_MISMATCH_CODES:  # OpenSSL's message would quote the host.
            reason, code = "its certificate is for another host name", "certificate_untrusted"
        elif error.verify_code in _UNKNOWN_ISSUER_CODES:
            reason, code = "its certificate is not trusted", "certificate_untrusted"
        raise CaptureError(reason, is_permanent=True, code=code) from None
    except ssl.SSLError:
        raise CaptureError("the TLS handshake failed; the port may not use TLS") from None
    except OSError, ValueError:
        return


def _fetch_pinned_name(url: str, certificate_path: Path, timeout: float) -> str | None:
    """Return a name in the camera's certificate if that very certificate is in the file."""
    context = _create_context(certificate_path)
    context.check_hostname = False
    try:
        with _open_connection(url, context, timeout) as connection:
            der_bytes, fields = connection.getpeercert(binary_form=True), connection.getpeercert()
    except OSError, ValueError:
        return None
    pem_blocks = _PEM_CERTIFICATE.findall(certificate_path.read_text("latin-1"))
    if not fields or der_bytes not in [ssl.PEM_cert_to_DER_cert(block) for block in pem_blocks]:
        return None
    subject = [attribute for group in fields["subject"] for attribute in group]
    names = (
        str(entry[1])
        for entry in [*fields.get("subjectAltName", ()), *subject]
        if entry[0] in ("DNS", "IP Address", "commonName")
    )
    return next(names, None)


def _create_context(certificate_path: Path | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=certificate_path)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # FFmpeg does not apply these checks either.
    return context


def _open_connection(url: str, context: ssl.SSLContext, timeout: float) -> ssl.SSLSocket:
    """Complete a TLS handshake. A malformed `url`, or one without TLS, raises `ValueError`."""
    parts = urlsplit(url)
    if parts.scheme not in _DEFAULT_TLS_PORTS or not parts.hostname:
        raise ValueError("expected a TLS URL with a host")
    address = parts.hostname, parts.port or _DEFAULT_TLS_PORTS[parts.scheme]
    with socket.create_connection(address, timeout) as connection:
        return context.wrap_socket(connection, server_hostname=parts.hostname)
