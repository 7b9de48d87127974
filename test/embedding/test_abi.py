"""Nothing that released_abi.txt records has changed, and it records all that is public."""

import ctypes
import re
import shutil
from pathlib import Path

import pytest

import c_api
import kred
from building import CC, PYTHON_HEADERS, STRICT_C, attempt, run
from kred import _native
from kred._numba import _abi
from support import ROOT

HEADERS = Path(kred.get_include())
LINES = Path(__file__).with_name("released_abi.txt").read_text().splitlines()
RECORDS = [line.split(maxsplit=3) for line in LINES if line and not line.startswith("#")]
ENTRIES = {name: int(at) for kind, name, at, *_ in RECORDS if kind == "function" and at != "-"}


def recorded(*kinds):
    return {name for kind, name, *_ in RECORDS if kind in kinds}


def code_of(path):
    return re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.DOTALL)


def declared_functions():
    return set(re.findall(r"^KRED_API [^(]*?(\w+)\(", code_of(HEADERS / "kred.h"), re.MULTILINE))


def conditions(kind, name, number, c_type=None):
    def has_type(expression, wanted):
        return f"__builtin_types_compatible_p(__typeof__({expression}), {wanted})"

    if kind == "constant":
        return [f"{name} == {number}"]
    if kind == "struct":
        return [f"sizeof({name}) {'>=' if number.endswith('+') else '=='} {number.rstrip('+')}"]
    if kind == "member":
        struct, member = name.split(".")
        return [f"offsetof({struct}, {member}) == {number}", has_type(f"(({struct} *)0)->{member}", c_type)]
    entry = f"kred_python_table.{name.removeprefix('kred_')}"
    in_table = [] if number == "-" else conditions("member", entry, number, f"__typeof__(&{name})")
    return [has_type(name, c_type), *in_table]


def compare(headers, folder):
    """Compiles the records as assertions: on kred.h's functions, then on those that stand in for them."""

    def assertions(records):
        return [
            f'_Static_assert({test}, "{record[1]}");' for record in records for test in conditions(*record)
        ]

    own = [["function", name, "-", *rest] for _, name, _, *rest in RECORDS if name in declared_functions()]
    lines = ["#include <kred.h>", *assertions(own), "#include <kred_python.h>", *assertions(RECORDS)]
    (folder / "abi.c").write_text("\n".join(lines))
    return attempt(CC, "-std=c11", "-fsyntax-only", f"-I{headers}", *PYTHON_HEADERS, folder / "abi.c")


def test_the_headers_keep_what_was_released(tmp_path):
    result = compare(HEADERS, tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("header", "old", "new", "culprit"),
    [
        ("kred.h", "KRED_INT64 = 3", "KRED_INT64 = 4", "KRED_INT64"),
        ("kred.h", "kred_check_abi(int", "kred_check_abi(long", "kred_check_abi"),
        ("kred.h", "int threads;", "unsigned threads;", "kred_options.threads"),
        ("kred.h", "int on_device;", "int on_device; void *more;", "kred_array"),
        ("kred_python.h", "int abi_version;", "int abi_version; void *more;", "kred_borrow"),
    ],
)
def test_a_change_is_noticed(header, old, new, culprit, tmp_path):
    changed = shutil.copytree(HEADERS, tmp_path / "include")
    (changed / header).write_text((changed / header).read_text().replace(old, new))
    assert re.search(f"static assertion failed.*{culprit}", compare(changed, tmp_path).stderr)


def test_everything_in_the_header_is_recorded():
    code = code_of(HEADERS / "kred.h")
    assert declared_functions() == set(ENTRIES) - {"kred_borrow"}
    assert set(re.findall(r"(KRED_\w+) =", code)) == recorded("constant")
    members = {
        struct + "." + re.search(r"(\w+)(\)\(|\[|$)", line)[1]
        for body, struct in re.findall(r"typedef struct \{(.*?)\} (\w+);", code, re.DOTALL)
        for line in body.split(";")[:-1]
    }
    assert members == {name for name in recorded("member") if not name.startswith("kred_python_")}


def test_the_library_exports_what_the_header_declares(prefix):
    for library in (prefix / "lib/libkred.so", c_api.LIBRARY):
        symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
        public = {name.partition("@")[0] for name in symbols if not name.startswith("kred_private_")}
        assert public == declared_functions()


def test_every_copy_of_the_header_is_current(prefix):
    texts = {(folder / "kred.h").read_text() for folder in (ROOT / "include", HEADERS, prefix / "include")}
    assert len(texts) == 1


def test_the_capsule_holds_each_function_at_its_offset():
    kind = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    table = kind(("PyCapsule_GetPointer", ctypes.pythonapi))(_native._C_API, b"kred._native._C_API")
    assert ctypes.c_size_t.from_address(table).value == max(ENTRIES.values()) + 8
    assert c_api.library.kred_check_abi(ctypes.c_int.from_address(table + 8)) == 0
    for name in declared_functions():
        address = ctypes.cast(getattr(c_api.library, name), ctypes.c_void_p).value
        assert ctypes.c_void_p.from_address(table + ENTRIES[name]).value == address, name


def test_numba_uses_the_same_offsets():
    assert {f"kred_{name}": offset for name, (offset, _) in _abi.ENTRIES.items()}.items() <= ENTRIES.items()


def test_the_pxd_declares_everything():
    words = set(re.findall(r"\w+", (HEADERS.parent / "__init__.pxd").read_text()))
    names = {name for name in recorded("function", "constant", "member") if "kred_python_" not in name}
    assert {name.rpartition(".")[2] for name in names} <= words


@pytest.mark.parametrize("language", [STRICT_C, ["-xc++", "-std=c++11", *STRICT_C[1:]]], ids=["c", "c++"])
def test_the_headers_compile_without_warnings(language, tmp_path):
    (tmp_path / "use.c").write_text("#include <kred_python.h>\n")
    result = attempt(CC, *language, "-fsyntax-only", f"-I{HEADERS}", *PYTHON_HEADERS, tmp_path / "use.c")
    assert (result.returncode, result.stderr) == (0, "")
