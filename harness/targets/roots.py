"""The TLS roots of an app under a drill: whatever it trusted before, it still trusts."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import ssl
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([^-]+)-----END CERTIFICATE-----")
_HASHED = "[0-9a-f]" * 8 + ".[0-9]"  # the names that OpenSSL looks up in a folder


def quick_folders() -> str:
    """Return a value for SSL_CERT_DIR that has all of this process's roots, or "" if none has.

    Each new client otherwise parses every root, which takes longer than a whole test. Given
    folders, it looks one up when it needs it, but no longer reads its own bundle.
    """
    return _folders_with(*((path, path.stat().st_mtime_ns) for path in _default_bundles()))


@cache
def _folders_with(*bundles: tuple[Path, int]) -> str:
    system = ssl.get_default_verify_paths().openssl_capath
    present = _certificates(_files_in(system))
    missing = [
        pem for der, pem in _certificates(p for p, _ in bundles).items() if der not in present
    ]
    if not (present and missing):
        return system if present else ""
    folder = _scratch_folder()
    for number, pem in enumerate(missing):
        (folder / f"{number}.pem").write_bytes(pem)
    if openssl := shutil.which("openssl"):
        subprocess.run([openssl, "rehash", folder], capture_output=True)
    return f"{system}{os.pathsep}{folder}" if len(_files_in(str(folder))) == len(missing) else ""


def trusting(certificate: bytes, earlier: Callable[[str], str], program: str) -> dict[str, str]:
    """Return the variables that make clients trust one more root.

    `program` is the app's executable.
    """
    usual = [*_default_bundles(), *_bundles_of(program)]
    usual += _files_in(earlier("SSL_CERT_DIR") or ssl.get_default_verify_paths().openssl_capath)
    if own := earlier("SSL_CERT_FILE"):
        usual.append(Path(own))
    curls = [Path(own)] if (own := earlier("CURL_CA_BUNDLE")) else usual
    bundles = {
        "SSL_CERT_FILE": usual,
        "CURL_CA_BUNDLE": curls,
        "REQUESTS_CA_BUNDLE": [Path(own)] if (own := earlier("REQUESTS_CA_BUNDLE")) else curls,
        "NODE_EXTRA_CA_CERTS": [Path(own)] if (own := earlier("NODE_EXTRA_CA_CERTS")) else [],
    }
    return {name: _bundle(certificate, *files) for name, files in bundles.items()}


@cache
def _bundle(certificate: bytes, *files: Path) -> str:
    path = _scratch_folder() / "roots.pem"
    path.write_bytes(b"\n".join([*_certificates(files).values(), certificate]))
    return str(path)


def _default_bundles() -> list[Path]:
    paths = [ssl.get_default_verify_paths().openssl_cafile]
    if certifi := _certifi():
        paths.append(certifi())
    return [path for path in map(Path, paths) if path.is_file()]


@cache
def _certifi() -> Callable[[], str] | None:
    try:
        module = import_module("certifi")
    except ImportError:
        return None
    return lambda: str(module.where())  # looked up each time: some packages replace it


def _bundles_of(program: str) -> list[Path]:
    """Return certifi's bundles in the Python environments that a command may run in."""
    found = shutil.which(program) if program else None
    prefixes = [found and Path(found).parent.parent, os.environ.get("VIRTUAL_ENV"), ".venv"]
    packages = [
        folder
        for prefix in filter(None, prefixes)
        for pattern in ("lib/python*/site-packages", "Lib/site-packages")
        for folder in Path(prefix).glob(pattern)
    ]
    packages += map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    return [folder.absolute() / "certifi" / "cacert.pem" for folder in packages]


def _files_in(folders: str) -> list[Path]:
    return [file for name in folders.split(os.pathsep) if name for file in Path(name).glob(_HASHED)]


def _certificates(files: Iterable[Path]) -> dict[bytes, bytes]:
    """Return the certificates in these files as PEM, keyed by their contents."""
    texts = (file.read_bytes() for file in files if file.is_file() and os.access(file, os.R_OK))
    return {b"".join(m[1].split()): m[0] for text in texts for m in _CERTIFICATE.finditer(text)}


def _scratch_folder() -> Path:
    """Make a folder that lasts as long as this process, since a client may read it at any time."""
    folder, owner = tempfile.mkdtemp(prefix="tooldrill-roots-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:  # and not a fork of it
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)
