"""Several processes use one folder at once."""

import json
import os
import signal
import socket
import stat
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from helpers import SMALL, STRUCTREC, open_store, run, tiny, written

from structrec_vdb import BusyError, Database, Item
from structrec_vdb.runtime.workers import WorkerPool
from structrec_vdb.store.folder import access, shards, store
from structrec_vdb.store.protocol import Layout, Point, Schema


@contextmanager
def idle_program(db="structrec.db"):
    script = "import sys, structrec_vdb; db = structrec_vdb.Database(sys.argv[1]); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def make(db="structrec.db"):
    with Database(db, create=True, settings=SMALL) as database:
        database.add(tiny(0), "c0")


@pytest.mark.parametrize("db", ["/tmp/{short}", "too-long-for-a-socket" * 6])
def test_every_command_works_beside_an_idle_program(db, tmp_path):
    db = Path(db.format(short=f"structrec-{os.getpid()}.db"))
    try:
        make(db)
        with idle_program(db):
            assert (db / "socket").exists() == db.is_absolute()
            folder = written("in/c1.jpg", 1).parent
            for command in (["ingest", folder, "--sync"], ["relabel", "c1", "one"], ["rebuild"], ["check"], ["info"]):
                assert run(*command, "--db", db, "--wait", 0).status == 0
            assert run("query", folder, "--db", db, "--json").json["label"] == "one"
            assert (run("copy", db, "backup").status, run("check", "--db", "backup").status) == (0, 0)
    finally:
        subprocess.run(["rm", "-r", db], check=True)


def test_a_writer_goes_on_when_the_holder_is_killed_between_its_writes(monkeypatch):
    make()
    with idle_program() as holder, Database("structrec.db") as database:
        upsert = store.FolderStore.upsert
        monkeypatch.setattr(store.FolderStore, "upsert", lambda *arguments: [upsert(*arguments), holder.kill()])
        assert database.add(tiny(1), "c1").status == "added"
        assert (holder.wait(), database.query(tiny(1)).label, database.check().ok) == (-9, "c1", True)


def test_a_stream_in_workers_goes_on_when_the_holder_ends(monkeypatch):
    monkeypatch.setattr("structrec_vdb.runtime.workers.START_SECONDS", 0)
    make()
    with idle_program() as holder, Database("structrec.db") as database:
        answers = database.query_many([tiny(0)] * 80)
        first = next(answers)
        holder.kill()
        assert [answer.label for answer in (first, *answers)] == ["c0"] * 80


def test_a_stopped_holder_is_named(monkeypatch):
    monkeypatch.setattr(access, "GREETING_SECONDS", 0.2)
    make()
    with idle_program() as holder:
        holder.send_signal(signal.SIGSTOP)
        with pytest.raises(BusyError, match=f"held by process {holder.pid} "):
            Database("structrec.db", wait=0)


def test_a_second_writer_waits_and_then_names_the_first(small):
    with small._connection.writing(), Database(small.location, wait=0.1) as second:
        with pytest.raises(BusyError, match=rf"process {os.getpid()} .* still writing"):
            second.add(tiny(0))
        assert second.labels() == {}


def test_only_those_who_may_write_to_the_folder_are_served():
    make(db := Path("long" * 30))
    db.chmod(0o755)
    with Database(db):
        assert stat.S_IMODE((db / "address").stat().st_mode) == 0o600
        with socket.create_connection(("127.0.0.1", json.loads((db / "address").read_text())["port"])) as stranger:
            stranger.sendall(bytes(16))
            assert stranger.recv(100) == b""
    db.chmod(0o775)
    with Database(db):
        assert stat.S_IMODE((db / "address").stat().st_mode) == 0o660


def test_a_long_ingest_answers_another_process_in_each_of_its_steps(monkeypatch):
    monkeypatch.setattr(store, "MANY_POINTS", 100)
    make()
    labels, photo = {}, written("photo.jpg", 0)

    def progress(step, done, total):
        if step in ("Reading pictures", "Counting words", "Indexing parts", "Copying parts") and step not in labels:
            asked = subprocess.run([*STRUCTREC, "query", photo, "--method", "parts", "--json"], capture_output=True)
            labels[step] = json.loads(asked.stdout)["label"]

    with Database("structrec.db", progress=progress) as database:
        assert database.ingest([written(f"in/c{seed}.jpg", seed) for seed in range(1, 6)]).added == 5
        database.copy_to("backup")
    assert list(labels.values()) == ["c0"] * 4


def test_many_points_are_indexed_out_of_sight_and_by_a_worker(monkeypatch):
    monkeypatch.setattr(store, "MANY_POINTS", 100)
    monkeypatch.setattr(shards, "QUICK_BYTES", 0)
    writer, reader, seen, work = open_store("db", True, 1), open_store("db", False, 1), [], WorkerPool.run
    rows = np.random.default_rng(0).integers(0, 255, (9000, 128), np.uint8)
    writer.create("c", Schema("dense", 128), Layout())
    monkeypatch.setattr(WorkerPool, "run", lambda pool, job: [work(pool, job), seen.append(reader.count("c"))])
    writer.load("c", (Point(n, {}, rows[n]) for n in range(4000)))
    writer.load("c", (Point(n, {"again": True}, rows[n]) for n in range(3000, 9000)))
    writer.delete("c", range(2000))
    writer.optimize("c")
    assert (seen, reader.count("c"), reader.get("c", [3000])[0].payload) == ([0, 4000, 7000], 7000, {"again": True})
    writer.close()
    assert np.array_equal(reader.get("c", [8000], vectors=True)[0].vector, rows[8000])
    reader.close()


def test_a_kill_between_the_two_renames_of_a_replacement_loses_nothing():
    make()
    Path("structrec.db/parts-0").rename("structrec.db/parts-0.old")
    assert run("check").status == 0


def test_two_ingests_at_once_both_land():
    folders = [[written(f"{start}/c{seed}.jpg", seed) for seed in range(start, start + 3)] for start in (0, 3)]
    processes = [subprocess.Popen([*STRUCTREC, "ingest", *files], stdout=subprocess.DEVNULL) for files in folders]
    assert [process.wait() for process in processes] == [0, 0]
    assert run("check", "--json").json == {"ok": True, "pictures": 6, "problems": [], "repaired": []}


def test_holders_come_and_go_while_threads_write():
    make()
    done = threading.Event()

    def come_and_go():
        while not done.is_set():
            with Database("structrec.db") as database:
                labels.append(database.query(tiny(0)).label)

    labels, threads = [], [threading.Thread(target=come_and_go) for _ in range(2)]
    for thread in threads:
        thread.start()
    for seed in range(1, 5):
        with Database("structrec.db") as database:
            list(database.add_many([Item(tiny(seed), f"c{seed}")]))
    done.set()
    for thread in threads:
        thread.join()
    assert (set(labels), run("check", "--json").json["pictures"]) == ({"c0"}, 5)
