"""Run workloads by name, or by the start of a name: python -m benchmarks nmf lda-20"""

import argparse
import logging
import os
import pkgutil
import sys
import warnings
from importlib import import_module

from benchmarks import harness, workloads
from benchmarks.data import MissingData


def main():
    for module in pkgutil.iter_modules(workloads.__path__):
        import_module(f"{workloads.__name__}.{module.name}")
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help="none lists them; 'all' runs them all")
    parser.add_argument("--seeds", type=int, default=3, help="runs of each side (default 3)")
    parser.add_argument("--threads", type=int, help="for every side (default: all cores)")
    parser.add_argument("--no-peers", action="store_true", help="run dyadica alone")
    parser.add_argument(
        "--patience", type=float, default=8, help="seconds after which a side runs only once"
    )
    parser.add_argument("--avx2", action="store_true", help="switch AVX-512 off on every side")
    arguments = parser.parse_args()
    if arguments.avx2 and not harness.WITHOUT_AVX512.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | harness.WITHOUT_AVX512)
    if not arguments.names:
        for name, (function, _) in harness.WORKLOADS.items():
            print(f"{name:29}{function.__doc__.splitlines()[0]}")
        return
    chosen = {}
    for asked in arguments.names:
        matches = [n for n in harness.WORKLOADS if asked in ("all", n) or n.startswith(f"{asked}-")]
        if not matches:
            parser.error(f"there is no workload {asked!r}")
        chosen |= dict.fromkeys([asked] if asked in harness.WORKLOADS else matches)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    harness.configure(
        arguments.seeds, arguments.threads, not arguments.no_peers, arguments.patience
    )
    for name in chosen:
        function, parameters = harness.WORKLOADS[name]
        print(f"\n{name}: {function.__doc__.splitlines()[0]}", flush=True)
        try:
            function(*parameters)
        except (MissingData, ImportError) as error:
            print(f"  skipped: {error}")


if __name__ == "__main__":
    main()
