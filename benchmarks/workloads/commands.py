"""Whole commands."""

import os
import tempfile
from pathlib import Path

from benchmarks import data
from benchmarks.harness import report, run_command, time_command, workload


@workload("commands")
def commands():
    """Wall time of the command line, with a warm compile cache and with an empty one."""
    with tempfile.TemporaryDirectory() as folder:
        news, films, model = (
            data.path("newsgroups"),
            data.path("movielens-small"),
            Path(folder, "a.dy"),
        )
        time_command("--help", "--help")
        for name, k in ("nmf", 20), ("lda", 20), ("lda", "auto"):
            topics = "topics", news, "-k", k, "--model", name, "-o", model
            time_command(f"topics, {name}, k={k}", *topics)
            cold = run_command(*topics, env=os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{name}{k}"})
            report("  the first time", f"{cold:9.3f} s")
        time_command(
            "train", "train", films / "ratings.csv", "--titles", films / "movies.csv", "-o", model
        )
        time_command("recommend --user 1", "recommend", model, "--user", 1)
