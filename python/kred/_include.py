"""Where extensions find kred's headers."""

import os


def get_include() -> str:
    """The folder of `kred.h` and `kred_python.h`, for the `include_dirs` of a C or Cython extension."""
    return os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
