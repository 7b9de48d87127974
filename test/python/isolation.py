"""Gives the run a cache folder of its own. kred reads its environment once, so this is imported first."""

import atexit
import os
import shutil
import tempfile

for variable in ("KRED_NUM_THREADS", "OMP_NUM_THREADS", "KRED_TARGET", "KRED_CACHE_SIZE"):
    os.environ.pop(variable, None)
os.environ["KRED_CACHE_DIR"] = tempfile.mkdtemp(prefix="kred-test-")
# LLVM is built without assertions, so only the verifier would catch a pass that misuses it.
os.environ["KRED_VERIFY_PASSES"] = "1"
atexit.register(shutil.rmtree, os.environ["KRED_CACHE_DIR"], ignore_errors=True)
