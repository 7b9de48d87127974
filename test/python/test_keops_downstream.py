"""Unmodified GeomLoss and GPyTorch give, on kred, what they gave on KeOps and what they give densely."""

from pathlib import Path

import numpy as np
import pytest

from support import run_python

HERE = Path(__file__).parent
RECORDED = dict(np.load(HERE / "data" / "keops_results.npz"))
JOBS = sorted({key.partition(".")[0] for key in RECORDED})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("downstream") / "results.npz"
    done = run_python("-m", "kred.keops", HERE / "downstream.py", path, timeout=600)
    assert done.returncode == 0, done.stderr
    assert "with kred 2.3" in done.stdout
    return dict(np.load(path))


def worst_gap(results, job, wanted):
    """The largest difference in any of the job's arrays, as a share of that array's largest entry."""
    keys = [key for key in RECORDED if key.startswith(f"{job}.")]
    assert len(keys) == 4
    assert all(results[key].shape == wanted(key).shape for key in keys)
    return np.max([abs(results[key] - wanted(key)).max() / abs(wanted(key)).max() for key in keys])


@pytest.mark.parametrize("job", JOBS)
def test_results_are_those_of_keops(results, job):
    # GeomLoss would fall back silently if one of its imports failed.
    assert results[f"{job}.calls"] > 0
    assert worst_gap(results, job, RECORDED.get) < 1e-4


@pytest.mark.parametrize("job", [job for job in JOBS if job != "sinkhorn-multiscale"])
def test_results_are_those_of_the_dense_back_end(results, job):
    # The multiscale back end leaves out small terms.
    tolerance = 1e-2 if job == "gaussian-multiscale" else 1e-3
    assert worst_gap(results, job, lambda key: results[key.replace(".", ".dense-")]) < tolerance


def test_multiscale_sinkhorn_converges_to_the_dense_back_end():
    """At GeomLoss's default scaling the two stop far apart, on KeOps too."""
    program = f"""
import sys
sys.path.insert(0, {str(HERE)!r})
from downstream import LOSSES, loss
LOSSES["sinkhorn-multiscale"]["scaling"] = 0.99
got, want = loss("sinkhorn-multiscale"), loss("sinkhorn-multiscale", dense=True)
gaps = [((got[key] - want[key]).abs().max() / want[key].abs().max()).item() for key in want]
assert all(gap < 5e-3 for gap in gaps), gaps
"""
    done = run_python("-m", "kred.keops", "-c", program, timeout=600)
    assert done.returncode == 0, done.stderr
