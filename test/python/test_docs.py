"""The examples in the docs run, and generated pages are current."""

import re

import pytest

import kred
from pages import FRAMEWORK_PAGES, program_of
from support import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - set(FRAMEWORK_PAGES.values()))]
MANUAL = ["python.md", "lazy.md", "grids.md", "jit.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path):
    program = program_of(page)
    if page.name in ("README.md", *MANUAL):
        assert "import kred" in program
    if program.strip():
        (tmp_path / "page.py").write_text(program)
        result = run_python("page.py", cwd=tmp_path)
        assert result.returncode == 0, result.stderr


def test_the_formula_reference_is_current():
    result = run_python(ROOT / "docs" / "generate_formulas.py", "--check")
    assert result.returncode == 0, result.stderr


def test_the_manual_names_everything_public():
    words = set(re.findall(r"\w+", "".join((ROOT / "docs" / page).read_text() for page in MANUAL)))
    names = [*kred.__all__, *dir(kred.LazyTensor), *dir(kred.Kernel)]
    public = [name for name in names if not name.startswith("_") and not name.endswith("__")]
    assert {name.removesuffix("_reduction") for name in public} <= words


def test_the_demo(tmp_path):
    picture = tmp_path / "demo.png"
    result = run_python(ROOT / "examples" / "demo.py", "--quick", "--output", picture)
    assert result.returncode == 0, result.stdout + result.stderr
    assert picture.read_bytes().startswith(b"\x89PNG")
