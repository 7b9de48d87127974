"""Packs the layer's two packages as wheels, for libraries that require KeOps's distributions by name."""

import base64
import hashlib
import zipfile
from pathlib import Path

from ._config import VERSION
from ._modules import PACKAGES, SITE

_WHEEL = b"Wheel-Version: 1.0\nGenerator: kred\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# pip prefers a local version to the release, and it still satisfies `==2.3`.
_LOCAL = f"{VERSION}+kred"


def write(folder: str) -> list[Path]:
    Path(folder).mkdir(parents=True, exist_ok=True)
    return [_write_one(Path(folder), name) for name in PACKAGES]


def _write_one(folder: Path, name: str) -> Path:
    # The older form, since a nested .dist-info would be left out of kred's own wheel.
    metadata = Path(SITE, f"{name}-{VERSION}.egg-info", "PKG-INFO").read_text()
    metadata = metadata.replace(f"\nVersion: {VERSION}", f"\nVersion: {_LOCAL}")
    info = f"{name}-{_LOCAL}.dist-info"
    files = {
        f"{name}/__init__.py": Path(SITE, name, "__init__.py").read_bytes(),
        f"{info}/METADATA": metadata.replace(f"=={VERSION}", f"=={_LOCAL}").encode(),
        f"{info}/WHEEL": _WHEEL,
    }
    record = [f"{path},sha256={_digest(content)},{len(content)}\n" for path, content in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    wheel = folder / f"{name}-{_LOCAL}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return wheel


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
