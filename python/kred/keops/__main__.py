"""Runs a KeOps program on kred."""

import sys

from . import _launch, install

_USAGE = """\
usage: python -m kred.keops script.py [argument ...]
       python -m kred.keops -m module [argument ...]
       python -m kred.keops -c command [argument ...]
       python -m kred.keops --wheels folder

Runs a program as Python would, with pykeops and keopscore provided by kred.
--wheels writes two wheels of those names, for pip to install in place of KeOps's."""


def main(arguments: list[str]) -> int:
    first = arguments[0] if arguments else "-"
    if first in ("-h", "--help"):
        print(_USAGE)
        return 0
    if first == "--wheels" and len(arguments) == 2:
        # Imported here, so that programs start sooner.
        from . import _wheels

        try:
            print(*_wheels.write(arguments[1]), sep="\n")
        except OSError as error:
            print(f"kred: cannot write the wheels: {error}", file=sys.stderr)
            return 1
        return 0
    if (first.startswith("-") and first[:2] not in ("-m", "-c")) or arguments in (["-m"], ["-c"]):
        print(_USAGE, file=sys.stderr)
        return 2

    install()
    if first[:2] in ("-m", "-c") and len(first) > 2:
        arguments = [first[:2], first[2:], *arguments[1:]]
    return _launch.run(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
