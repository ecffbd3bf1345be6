"""Worker processes and threads."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import pytest
from helpers import cover, encoded, tiny
from threadpoolctl import threadpool_info, threadpool_limits

from structrec_vdb import Item
from structrec_vdb.runtime import threads, workers
from structrec_vdb.runtime.workers import WorkerPool
from structrec_vdb.search import picture


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(workers, "START_SECONDS", 0)
    monkeypatch.setattr(workers, "concurrency", lambda: 2)


def children():
    return {int(pid) for task in Path("/proc/self/task").glob("*/children") for pid in task.read_text().split()}


def thread_settings():
    return cv2.getNumThreads(), {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_a_worker_describes_a_picture_as_this_process_does(at_once, db, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("structrec_vdb.features.packing.extract", lambda *_: pytest.fail("it was described here"))
        db.add(encoded(cover(0)), "there")
    monkeypatch.setattr(workers, "START_SECONDS", 1e9)
    (there,) = db._current().packed([1]).values()
    db.remove(label="there")
    db.add(encoded(cover(0)), "here")
    assert db._current().packed([2]) == {2: there}
    assert there["count"] > 100


def test_a_killed_worker_is_replaced_and_none_outlives_close(at_once, small):
    before = children()
    small.add(tiny(0), "c0")
    answers = small.query_many([tiny(0)] * 60)
    first = next(answers)
    for pid in (killed := children() - before):
        os.kill(pid, signal.SIGKILL)
    assert [answer.label for answer in (first, *answers)] == ["c0"] * 60
    assert killed and children() - before - killed
    suspended = small.query_many([tiny(0)] * 60)
    next(suspended)
    small.close()
    assert children() <= before


def test_a_job_that_kills_its_workers_fails_alone(at_once):
    with closing(WorkerPool()) as pool:
        jobs = [partial(abs, -1), partial(os._exit, 1), partial(abs, -3)]
        assert [result for _, result in pool.map(jobs, None, lambda job: job, lambda job: "crashed")] == [
            1,
            "crashed",
            3,
        ]


def test_a_busy_worker_ends_with_its_killed_parent():
    script = """if True:
        from functools import partial
        from structrec_vdb.runtime.workers import WorkerPool
        WorkerPool().run(partial(exec, "import sys; print(file=sys.stderr, flush=True); sum(range(10**12))"))
    """
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as parent:
        parent.stderr.readline()
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the worker shares this pipe


@pytest.mark.parametrize("start", [0, 1e9])
def test_libraries_use_one_thread_in_a_call_and_the_callers_number_between_calls(small, monkeypatch, start):
    monkeypatch.setattr(workers, "START_SECONDS", start)
    during, between, extract, own = [], [], picture.extract, cv2.getNumThreads()
    monkeypatch.setattr(picture, "extract", lambda *arguments: during.append(thread_settings()) or extract(*arguments))

    def items():
        for seed in range(4):
            between.append(thread_settings())
            yield Item(tiny(seed), f"c{seed}")

    cv2.setNumThreads(3)
    with threadpool_limits(2, "blas"):
        callers = thread_settings()
        for stream in (small.add_many(items(), at_once=1), small.query_many(items())):
            between += [thread_settings() for _ in stream]
        small.query(tiny(0))
    cv2.setNumThreads(own)
    assert (between, during[-1][0], min(during[-1][1])) == ([callers] * 16, 1, 1)


def test_a_cpu_quota_limits_the_pool(monkeypatch):
    monkeypatch.setattr(threads.os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda: 4)
    assert WorkerPool().size == 5
