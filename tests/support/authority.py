"""A private certificate authority that, like many older ones, sets no key usage and no key ids."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from cashout_local.stack.ports import HOST

HOST_NAME = "book.test"
"""The certificate's other name, for tests that map it to loopback."""


class Authority:
    """`ca_file` is its certificate. `server_file` holds a key and a certificate for loopback."""

    def __init__(self, directory):
        self.ca_file, self.server_file = directory / "ca.crt", directory / "server.pem"
        self._key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        is_authority = x509.BasicConstraints(ca=True, path_length=None)
        self.ca_file.write_bytes(self._issue("authority", self._key, is_authority))
        names = [x509.IPAddress(ip_address(HOST)), x509.DNSName(HOST_NAME)]
        loopback = x509.SubjectAlternativeName(names)
        self.server_file.write_bytes(
            server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            + self._issue("server", server_key, loopback)
        )

    def _issue(self, subject, key, extension):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=x509.Name.from_rfc4514_string("CN=authority"),
            subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        )
        certificate = builder.add_extension(extension, True).sign(self._key, hashes.SHA256())
        return certificate.public_bytes(Encoding.PEM)
