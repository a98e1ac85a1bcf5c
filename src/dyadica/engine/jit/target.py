"""What a kernel's machine code depends on, beside its own source. None of it needs Numba."""

import hashlib
import os
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm


@cache
def processor_features() -> str:
    """Those that Numba compiles for, as in "+avx2,-avx512f"."""
    if "NUMBA_CPU_FEATURES" in os.environ or os.environ.get("NUMBA_CPU_NAME") == "generic":
        return os.environ.get("NUMBA_CPU_FEATURES", "")
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell
        return ""


@cache
def shared_source() -> str:
    """Numba notices edits to a kernel's own file only, not to the code that it inlines."""
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *here.with_name("cpu").glob("*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
