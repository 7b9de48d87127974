"""The code on the pages for C, Cython and numba gives what the pages say."""

import re
import sys

import numpy as np

import kred
from building import CC, PYTHON_HEADERS, STRICT_C, import_file, run
from support import ROOT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_c(prefix, tmp_path):
    call, workspace, pool = blocks("c.md", "c")
    # The second block goes on with the first one's kernel.
    body = call.replace("kred_release", f"out[0] = 0;\n{workspace}kred_release")
    (tmp_path / "page.c").write_text(f"""
#include <kred.h>
#include <stdio.h>
#include <stdlib.h>
{pool}
int main(void) {{
  enum {{ m = 1, n = 2 }};
  double x[] = {{0, 0}}, y[] = {{1, 0, 0, 2}}, g = 0.5, out[] = {{0}};
  {body}
  options.parallel_for = with_openmp;
  printf("%.17g", out[0]);
  return status;
}}
""")
    library = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lkred"]
    run(CC, *STRICT_C, "-Wno-unused-parameter", "page.c", *library, "-o", "page", cwd=tmp_path)
    np.testing.assert_allclose(float(run(tmp_path / "page")), np.logaddexp(-0.5, -2))


def test_cython(tmp_path):
    [block] = blocks("cython.md", "cython")
    (tmp_path / "page.pyx").write_text(f"""{block}
cdef double[6] points = [0, 0, 0, 1, 0, 0]
cdef double value
outcome = log_sums(points, 1, points, 2, &value), value
""")
    run(sys.executable, "-m", "cython", "page.pyx", cwd=tmp_path)
    run(
        CC,
        "-shared",
        "-fPIC",
        f"-I{kred.get_include()}",
        *PYTHON_HEADERS,
        "page.c",
        "-o",
        "page.so",
        cwd=tmp_path,
    )
    np.testing.assert_allclose(import_file(tmp_path / "page.so").outcome, [0, np.logaddexp(0, -1)])


def test_numba(tmp_path):
    [block] = [text for text in blocks("cython.md", "py") if "numba" in text]
    (tmp_path / "page.py").write_text(f"import numba, kred\n{block}")
    assert import_file(tmp_path / "page.py").error(np.eye(2), np.zeros((1, 2))) == 1
