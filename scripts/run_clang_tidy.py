"""Run clang-tidy on every core, skipping each file whose inputs are the same as at its last clean run.

Nearly all of a run goes into walking MLIR's headers, so the sources of one folder are read as one unit.
"""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CLEAN_RUNS = ROOT / ".cache" / "clang-tidy"
CLANG_TIDY = ["clang-tidy-22", "--quiet", "--warnings-as-errors=*"]
# These look only at a unit's main file.
MAIN_FILE_CHECKS = "--checks=-*,misc-unused-alias-decls,misc-unused-using-decls"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def recorded_inputs(build: Path) -> dict[str, list[Path]]:
    """For each object file, the source and headers that ninja saw its compilation read."""
    inputs = {}
    for record in output_of("ninja", "-n", "-C", build, "-t", "deps").split("\n\n"):
        heading, *paths = record.splitlines() or [""]
        inputs[heading.partition(":")[0]] = [build / path.strip() for path in paths]
    return inputs


def fingerprints(build: Path) -> dict[Path, str]:
    """A hash of everything that decides clang-tidy's verdict, for each source that the build compiles."""
    version, inputs = output_of(CLANG_TIDY[0], "--version"), recorded_inputs(build)
    hashes = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        if files := inputs.get(words[words.index("-o") + 1]):
            settings = [path for folder in source.parents if (path := folder / ".clang-tidy").exists()]
            parts = [version, *CLANG_TIDY, entry["command"], *map(digest, files + settings)]
            hashes[source] = hashlib.sha256("\n".join(parts).encode()).hexdigest()
    return hashes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build folder that is up to date")
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()

    CLEAN_RUNS.mkdir(parents=True, exist_ok=True)
    # A source outside this build has no fingerprint, so it is always checked, with a neighbour's flags.
    markers = {source: CLEAN_RUNS / key for source, key in fingerprints(options.build).items()}

    def is_unchanged(source: Path) -> bool:
        marker = markers.get(source.resolve())
        return marker is not None and marker.exists()

    def tidy(source: Path, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [*CLANG_TIDY, "-p", str(options.build), *flags, str(source)]
        return subprocess.run(command, capture_output=True, text=True)

    def pass_together(sources: list[Path]) -> bool:
        main, *others = sources
        included = [f"--extra-arg={word}" for other in others for word in ("-include", other.resolve())]
        run = tidy(main, "--header-filter=.*", "--checks=-bugprone-suspicious-include", *included)
        return run.returncode == 0 and all(tidy(other, MAIN_FILE_CHECKS).returncode == 0 for other in others)

    def count_failures(sources: list[Path]) -> int:
        if len(sources) > 1 and not pass_together(sources):
            # Either one is at fault, or two have private names that clash.
            return sum(count_failures([source]) for source in sources)
        if len(sources) == 1 and (run := tidy(sources[0])).returncode != 0:
            print(f"clang-tidy: {sources[0]} FAILED\n{run.stdout}{run.stderr}", flush=True)
            return 1
        print(f"clang-tidy: {' '.join(map(str, sources))} ok", flush=True)
        for source in sources:
            if marker := markers.get(source.resolve()):
                marker.touch()
        return 0

    pending = sorted(source for source in options.sources if not is_unchanged(source))
    units: dict[tuple[Path, str], list[Path]] = {}
    for source in pending:
        units.setdefault((source.parent, source.suffix), []).append(source)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # The largest go first, so that no core is left alone with one at the end.
        failures = sum(pool.map(count_failures, sorted(units.values(), key=len, reverse=True)))
    unchanged = len(options.sources) - len(pending)
    print(
        f"clang-tidy: {len(pending)} checked, {unchanged} unchanged since a clean run, {failures} with errors"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
