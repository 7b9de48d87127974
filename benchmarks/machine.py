"""Describe the hardware and software that the figures came from."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import packages_distributions, version
from pathlib import Path

from .contenders import CONTENDERS, KRED, TENSORFLOW, Contender
from .worker import CPUS


def _cpu_field(name: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def cpu_flags() -> set[str]:
    return set(_cpu_field("flags").split())


def describe_machine(contenders: Sequence[Contender] = (*CONTENDERS, TENSORFLOW)) -> str:
    # Imported here, so that the peers can be timed without a build of kred.
    from kred import _native

    info = json.loads(_native.info())
    virtual = "virtual " if "hypervisor" in cpu_flags() else ""
    # TensorFlow and faiss are distributed under several names.
    distributions = packages_distributions()
    packages = dict.fromkeys(["numpy", *(distributions[c.package][0] for c in contenders if c != KRED)])
    return (
        f"Measured on {_cpu_field('model name')} (`{info['cpu']}`, {len(CPUS)} {virtual}cores), "
        f"with kred's `{info['target']}` target.\n"
        f"kred {info['version']}, LLVM {info['llvm']}, Python {platform.python_version()}, "
        f"{', '.join(f'{package} {version(package)}' for package in packages)}."
    )
