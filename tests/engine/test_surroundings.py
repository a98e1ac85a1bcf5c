"""What the engine learns from the machine, and what it holds still there."""

import os
import subprocess
import sys

import pytest

from dyadica.engine import cgroups, devices

GIB = 1 << 30
NO_LIMIT_IN_V1 = 9223372036854771712


@pytest.mark.parametrize(
    ("membership", "kind", "root", "files", "least"),
    [
        pytest.param("0::/", "cgroup2", "/", {".": GIB}, GIB, id="container"),
        pytest.param(
            "0::/user.slice/run-1.scope",
            "cgroup2",
            "/",
            {"user.slice": "max", "user.slice/run-1.scope": GIB, "other.slice": 1},
            GIB,
            id="systemd",
        ),
        pytest.param(
            "0::/slurm/job_7/step_0/task_0",
            "cgroup2",
            "/",
            {"slurm/job_7": GIB, "slurm/job_7/step_0": 2 * GIB, "slurm/job_7/step_0/task_0": "max"},
            GIB,
            id="a limit further up",
        ),
        pytest.param(
            "5:cpu:/elsewhere\n4:hugetlb,memory:/slurm/job_7/step_0\n0::/",
            "cgroup",
            "/",
            {"slurm/job_7": GIB, "slurm/job_7/step_0": NO_LIMIT_IN_V1, "elsewhere": 1},
            GIB,
            id="v1",
        ),
        pytest.param(
            "4:memory:/docker/ab", "cgroup", "/docker/ab", {".": GIB}, GIB, id="v1 Docker"
        ),
        pytest.param("0::/a", "cgroup2", "/", {"a": "max"}, None, id="none"),
    ],
)
def test_a_control_groups_limit_is_seen(membership, kind, root, files, least, tmp_path):
    mounted = tmp_path / "mounted"
    for group, limit in files.items():
        (mounted / group).mkdir(parents=True, exist_ok=True)
        name = "memory.max" if kind == "cgroup2" else "memory.limit_in_bytes"
        (mounted / group / name).write_text(f"{limit}\n")
    (tmp_path / "cgroup").write_text(membership + "\n")
    (tmp_path / "mountinfo").write_text(
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        f"30 22 0:26 {root} {mounted} rw shared:4 - {kind} cgroup rw\n"
    )
    assert min(cgroups.memory_limits(tmp_path), default=None) == least


@pytest.mark.parametrize(
    ("membership", "kind", "files", "cores"),
    [
        ("0::/a", "cgroup2", {"cpu.max": "150000 100000", "a/cpu.max": "max 100000"}, [2]),
        ("3:cpu,cpuacct:/", "cgroup", {"cpu.cfs_quota_us": 50000, "cpu.cfs_period_us": 100000}, [1]),
        ("3:cpu,cpuacct:/", "cgroup", {"cpu.cfs_quota_us": -1, "cpu.cfs_period_us": 100000}, []),
    ],
)  # fmt: skip
def test_a_quota_of_time_limits_the_threads(membership, kind, files, cores, saved, tmp_path):
    for name, text in files.items():
        saved(f"{text}\n", f"mounted/{name}")
    saved(membership + "\n", "cgroup")
    saved(f"30 22 0:26 / {tmp_path}/mounted rw shared:4 - {kind} cgroup rw\n", "mountinfo")
    assert cgroups.core_limits(tmp_path) == cores


def test_a_system_without_control_groups_has_no_limit(tmp_path):
    assert cgroups.memory_limits(tmp_path) == []


@pytest.mark.parametrize(
    ("groups", "variables"),
    [
        ([300 << 20], {}),
        ([], {"SLURM_MEM_PER_NODE": "300"}),
        ([], {"SLURM_MEM_PER_CPU": "100", "SLURM_CPUS_ON_NODE": "3"}),
        ([300 << 20], {"SLURM_MEM_PER_NODE": "0"}),  # Slurm's word for all that the node has
    ],
)
def test_the_least_limit_counts(groups, variables, monkeypatch):
    monkeypatch.setattr(cgroups, "memory_limits", lambda: groups)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert devices.memory_limit.__wrapped__() == 300 << 20


@pytest.mark.slow
@pytest.mark.parametrize("indent", ["", "    "], ids=["between fits", "during one"])
def test_a_blas_that_loads_late_is_held_to_one_thread_and_then_freed(indent):
    program = f"""
from threadpoolctl import threadpool_info, threadpool_limits
from dyadica.engine.threads import serial_blas

def counts():
    return {{each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}}

def later():
    import scipy.linalg
    threadpool_limits(3, "blas")
    with serial_blas():
        print(counts())

threadpool_limits(3, "blas")
with serial_blas():
    pass
{indent}later()
print(counts())
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{1}\n{3}\n"


@pytest.mark.slow
def test_one_thread_may_limit_blas_and_another_free_it():
    program = """
from concurrent.futures import ThreadPoolExecutor
from threadpoolctl import threadpool_info
from dyadica.engine.threads import serial_blas

def show():
    print(threadpool_info()[0]["num_threads"], end=" ")

show()
with ThreadPoolExecutor(1) as other:
    with serial_blas():
        pass
    other.submit((limit := serial_blas()).__enter__).result()
    show()
    limit.__exit__(None, None, None)
    show()
"""
    two = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    before, during, after = subprocess.check_output(
        [sys.executable, "-c", program], env=two
    ).split()
    assert (during, after) == (b"1", before)


def test_a_kernel_cached_under_anothers_name_is_not_used(tmp_path):
    from dyadica.engine.jit.dispatchers import _CheckedFile

    files = _CheckedFile(str(tmp_path), "kernel", 0)
    files.save("float32", "first")
    index = (tmp_path / "kernel.nbi").read_bytes()
    files.flush()  # as another process saw it, before either had saved
    files.save("float64", "second")
    (tmp_path / "kernel.nbi").write_bytes(index)
    assert files.load("float32") is None
    files.save("float32", "first")
    assert files.load("float32") == "first"
