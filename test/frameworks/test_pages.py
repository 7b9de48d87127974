"""The examples on the frameworks' pages run. The conformance suite runs that of "Add a framework"."""

import pytest

from pages import FRAMEWORK_PAGES, program_of
from support import run_python


@pytest.mark.parametrize("name", ["jax", "tensorflow", pytest.param("keras", marks=pytest.mark.keras)])
def test_python_blocks_run(name, tmp_path):
    program = program_of(FRAMEWORK_PAGES[name])
    assert "import kred" in program
    (tmp_path / "page.py").write_text(program)
    result = run_python("page.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
