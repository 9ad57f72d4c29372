"""A temporary certificate authority for a few hosts. It is slow to import, so import it late."""

from __future__ import annotations

import ipaddress
import os
import ssl
import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM
_ANY_ADDRESS = [x509.IPAddress(ipaddress.ip_network(net)) for net in ("0.0.0.0/0", "::/0")]


def issue(hosts: Sequence[str]) -> tuple[bytes, ssl.SSLContext]:
    """Return the authority's certificate, and a server's TLS context for these hosts.

    The authority signs once. Its key is never written, and is gone when this returns.
    """
    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    root_name = _subject(f"tooldrill {os.urandom(4).hex()}")
    names = list(map(_name, hosts))
    with tempfile.TemporaryDirectory() as folder:
        now = datetime.fromtimestamp(os.stat(folder).st_mtime, UTC)  # a test may freeze the clock

        def signed(
            subject: x509.Name, own: ec.EllipticCurvePrivateKey, *more: x509.ExtensionType
        ) -> bytes:
            builder = x509.CertificateBuilder(
                root_name,
                subject,
                own.public_key(),
                x509.random_serial_number(),
                now - timedelta(days=1),
                now + timedelta(days=30),
            )
            for identifier in (
                x509.SubjectKeyIdentifier.from_public_key(own.public_key()),
                x509.AuthorityKeyIdentifier.from_issuer_public_key(root_key.public_key()),
            ):
                builder = builder.add_extension(identifier, critical=False)
            for extension in more:
                builder = builder.add_extension(extension, critical=True)
            return builder.sign(root_key, hashes.SHA256()).public_bytes(_PEM)

        root = signed(
            root_name, root_key, x509.BasicConstraints(True, 0), _signs_certificates(), _only(names)
        )
        leaf = signed(
            _subject("tooldrill proxy"),
            key,
            x509.BasicConstraints(False, None),
            x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]),
            x509.SubjectAlternativeName(names),
        )
        # `ssl` takes a key only from a file, so the server's is there for a moment, encrypted.
        password, file = os.urandom(16).hex().encode(), Path(folder, "server.pem")
        locked = serialization.BestAvailableEncryption(password)
        file.write_bytes(leaf + key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, locked))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file, password=password)
    context.set_alpn_protocols(["http/1.1"])
    return root, context


def _subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _only(names: Sequence[x509.GeneralName]) -> x509.NameConstraints:
    """Limit the authority to these names.

    Both domains and addresses are constrained, since a kind that is left out would be unlimited.
    """
    domains = [name for name in names if isinstance(name, x509.DNSName)] or [
        x509.DNSName("invalid")
    ]
    addresses = [
        x509.IPAddress(ipaddress.ip_network(name.value))
        for name in names
        if isinstance(name, x509.IPAddress)
    ]
    return x509.NameConstraints([*domains, *addresses], None if addresses else _ANY_ADDRESS)


def _signs_certificates() -> x509.KeyUsage:
    unused = "content_commitment key_encipherment data_encipherment key_agreement crl_sign"
    others = dict.fromkeys([*unused.split(), "encipher_only", "decipher_only"], False)
    return x509.KeyUsage(digital_signature=True, key_cert_sign=True, **others)
