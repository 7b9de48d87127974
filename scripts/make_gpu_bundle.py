"""Pack kred, its GPU tests and its GPU benchmarks for a machine with no network and no MLIR.

The archive keeps the checkout's layout, so the tests find their files. Its run.py is run_gpu_bundle.py.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAME = "kred-gpu"
MOST_BYTES = 40 << 20

CARRIED = (
    *("python/kred", "python/native", "include/kred-c", "include/kred.h"),
    *("test/python", "benchmarks", "scripts", "examples", "docs"),
    *("pyproject.toml", "README.md", "LICENSE", "THIRD_PARTY_NOTICES"),
)
# Pure Python, at the versions that requirements/ asks for. pytest imports every test file, even to skip it.
REQUIRED = ("pybind11", "pykeops", "pytest", "mpmath", "array-api-compat", "array-api-strict")
# What those need in turn, but for NumPy, which is built for one Python and so must be the machine's own.
# The bundle's packages hide the machine's, and torch's SymPy refuses a later mpmath.
INDIRECT = ("iniconfig", "packaging", "pluggy<2", "pygments", "mpmath<1.4")


def _requirements() -> list[str]:
    files = (ROOT / "requirements" / name for name in ("build.txt", "test.txt", "keops.txt"))
    lines = [line for path in files for line in path.read_text().splitlines()]
    chosen = [line for line in lines if re.split(r"[<>=]", line)[0] in REQUIRED]
    core = [line.replace("pykeops", "keopscore") for line in chosen if line.startswith("pykeops")]
    return [*chosen, *core, *INDIRECT]


def _revision() -> str:
    if not shutil.which("git"):
        return "unknown"
    described = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True)
    return described.stdout.decode().strip() or "unknown"


def _stage(folder: Path) -> None:
    for name in CARRIED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.so"))
        else:
            shutil.copy(ROOT / name, folder / name)
    shutil.move(folder / "scripts/run_gpu_bundle.py", folder / "run.py")
    (folder / "REVISION").write_text(f"{_revision()}\n")
    library = "python/kred/libkred.so"
    subprocess.run(["strip", "-o", folder / library, ROOT / library], check=True)

    install = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    install += ["--no-deps", "--no-compile", "--target", str(folder / "site")]
    subprocess.run([*install, *_requirements()], check=True)
    # These scripts name this machine's Python.
    shutil.rmtree(folder / "site/bin", ignore_errors=True)
    if compiled := next((folder / "site").rglob("*.so"), None):
        sys.exit(f"error: {compiled.name} would tie the bundle to this Python")


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.xz file to write")
    parser.add_argument("--preset", type=int, choices=range(10), default=3, help="xz's level of effort")
    options = parser.parse_args()
    if not (ROOT / "python/kred/libkred.so").exists():
        parser.error("kred is not built: run make build")

    options.archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.archive.parent) as scratch:
        folder, packed = Path(scratch, NAME), Path(scratch, "packed")
        _stage(folder)
        with tarfile.open(packed, "w:xz", preset=options.preset) as archive:
            archive.add(folder, NAME, filter=_anonymous)
        size = packed.stat().st_size
        if size >= MOST_BYTES:
            sys.exit(f"error: the bundle takes {size / 2**20:.1f} MiB, and may take {MOST_BYTES >> 20}")
        os.replace(packed, options.archive)
    print(f"Wrote {options.archive} ({size / 2**20:.1f} MiB). On the machine with the GPU, run:")
    print(f"  tar xf {options.archive.name} && python3 {NAME}/run.py")


if __name__ == "__main__":
    main()
