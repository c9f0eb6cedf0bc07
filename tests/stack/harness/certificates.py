"""A throwaway certificate authority."""

import subprocess
from pathlib import Path

from harness import net


class Authority:
    def __init__(self, directory: Path, name: str) -> None:
        self._directory = directory
        self.certificate, self._key = self._create(name)

    def issue(self, name: str) -> tuple[Path, Path]:
        """A certificate for the loopback address, and its key."""
        signer = ["-CA", str(self.certificate), "-CAkey", str(self._key)]
        extensions = ["-addext", f"subjectAltName=IP:{net.HOST}", "-addext", "basicConstraints=CA:FALSE"]
        return self._create(name, *signer, *extensions)

    def _create(self, name: str, *options: str) -> tuple[Path, Path]:
        certificate, key = self._directory / f"{name}.pem", self._directory / f"{name}.key"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-noenc", "-days", "2", "-subj", f"/CN={name}"]
        subprocess.run([*request, "-out", certificate, "-keyout", key, *options], check=True, capture_output=True)
        return certificate, key
