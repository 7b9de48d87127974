"""Describe the hardware and software that the figures came from."""

import json
import platform
from importlib.metadata import packages_distributions, version
from pathlib import Path

from .contenders import CONTENDERS, KRED, TENSORFLOW
from .worker import CPUS


def _cpu_field(name: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")


def describe_machine() -> str:
    # Imported here, so that the peers can be timed without a build of kred.
    from kred import _native

    info = json.loads(_native.info())
    virtual = "virtual " if "hypervisor" in _cpu_field("flags").split() else ""
    packages = dict.fromkeys(["numpy", *(c.package for c in CONTENDERS if c != KRED)])
    # TensorFlow is distributed under several names.
    packages[packages_distributions()[TENSORFLOW.package][0]] = None
    return (
        f"Measured on {_cpu_field('model name')} (`{info['cpu']}`, {len(CPUS)} {virtual}cores), "
        f"with kred's `{info['target']}` target.\n"
        f"kred {info['version']}, LLVM {info['llvm']}, Python {platform.python_version()}, "
        f"{', '.join(f'{package} {version(package)}' for package in packages)}."
    )
