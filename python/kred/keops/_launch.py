"""Runs a program in this interpreter, as Python's command line would have."""

import builtins
import importlib.machinery
import os
import pkgutil
import runpy
import sys
import types

# Private, but it is what `python -m` calls, and the public functions undo their set-up on return.
_run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]


def run(arguments: list[str]) -> int:
    """`arguments` start with a path, "-m" or "-c". Returns the exit status, unless the program exits."""
    first = arguments[0]
    if not first.startswith("-") and not os.access(first, os.R_OK):
        print(f"kred: cannot open {os.path.abspath(first)!r}: no such readable file", file=sys.stderr)
        return 2
    # Pickle and multiprocessing look for the program here, even after it ends.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.argv[:] = [first, *arguments[2:]] if first.startswith("-") else arguments
    path = os.path.abspath(first)
    try:
        if first == "-m":
            _run_as_main(arguments[1])
        elif first == "-c":
            _set_first_path("")
            exec(compile(arguments[1], "<string>", "exec"), vars(main))
        elif pkgutil.get_importer(path) is not None:
            # A folder or an archive, which holds a __main__.py.
            sys.path[: 0 if sys.flags.safe_path else 1] = [path]
            _run_as_main("__main__", alter_argv=False)
        else:
            _set_first_path(os.path.dirname(os.path.realpath(first)))
            loader = importlib.machinery.SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(path), path, "exec"), vars(main))
    except Exception as error:
        # The traceback starts in the program.
        trace = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return 1
    return 0


def _set_first_path(entry: str) -> None:
    if not sys.flags.safe_path:
        sys.path[0] = entry
