"""The frameworks' examples run, pass their own checks and draw their pictures."""

import pytest

from support import ROOT, run_python


@pytest.mark.parametrize(
    ("name", "claims"),
    [
        pytest.param(
            "transport_anywhere", ["in JAX", "in TensorFlow", "dense NumPy"], id="transport_anywhere"
        ),
        pytest.param(
            "keras_sinkhorn",
            ["the loss falls", "the exact cost falls", "the saved model"],
            id="keras_sinkhorn",
            marks=pytest.mark.keras,
        ),
    ],
)
def test_example(name, claims, tmp_path):
    picture = tmp_path / "picture.png"
    result = run_python(ROOT / "examples" / f"{name}.py", "--quick", "--output", picture)
    assert result.returncode == 0, result.stdout + result.stderr
    checked = [line for line in result.stdout.splitlines() if "checked:" in line]
    for claim, line in zip(claims, checked, strict=True):
        assert claim in line
    assert picture.read_bytes().startswith(b"\x89PNG")
