"""The examples run, pass their own checks and draw their pictures."""

import pytest

from support import ROOT, run_python


@pytest.mark.parametrize(
    "name",
    [
        "sinkhorn_flow",
        "chamfer_registration",
        "gaussian_process",
        "k_means",
        "multiscale_sum",
        "kernel_density",
        "tv_denoising",
        "learnt_denoiser",
    ],
)
def test_example(name, tmp_path):
    picture = tmp_path / "picture.png"
    result = run_python(ROOT / "examples" / f"{name}.py", "--quick", "--output", picture)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("checked:") == 3
    assert picture.read_bytes().startswith(b"\x89PNG")
