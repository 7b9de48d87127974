"""A pytest plugin for the process that runs KeOps's own tests. It reports what really ran."""

import collections
import json
import os
import sys
from pathlib import Path

import kred

_programs = []
# By test, since each subtest makes a report too.
_outcomes = {}


def _watch(event, arguments):
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"):
        _programs.append(repr(arguments[:2]))


sys.addaudithook(_watch)


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        _outcomes[report.nodeid] = report.outcome


def pytest_collectreport(report):
    if not report.passed:
        _outcomes[report.nodeid] = report.outcome


def pytest_sessionfinish():
    files = {
        name: module.__spec__.origin
        for name, module in sys.modules.items()
        if name.partition(".")[0] in ("pykeops", "keopscore")
    }
    found = {
        "outcomes": collections.Counter(_outcomes.values()),
        "files": files,
        "programs": _programs,
        "compiled": kred._native.statistics()[0],
    }
    Path(os.environ["KRED_PROBE_REPORT"]).write_text(json.dumps(found))
