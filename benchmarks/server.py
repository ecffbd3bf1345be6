"""Servers on loopback, from the program that $QDRANT names: one node, and three that are killed in turn."""

import json
import os
import resource
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from urllib.request import urlopen

from common import STRUCTREC, command, report, rows, run_parts, score, write_manifest
from tenacity import retry, stop_after_delay, wait_fixed

from structrec_vdb import Database

DOWN_SECONDS = 25


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Node:
    def __init__(self, folder: Path, first: Node | None, clustered: bool) -> None:
        self.folder, self.first, self.clustered = folder, first, clustered
        self.http, self.grpc, self.peers = free_port(), free_port(), free_port()
        folder.mkdir(parents=True)

    def start(self) -> None:
        settings = {
            "SERVICE__HOST": "127.0.0.1",
            "SERVICE__HTTP_PORT": self.http,
            "SERVICE__GRPC_PORT": self.grpc,
            "CLUSTER__ENABLED": str(self.clustered).lower(),
            "CLUSTER__P2P__PORT": self.peers,
        }
        line = [os.environ["QDRANT"], "--disable-telemetry", "--uri", f"http://127.0.0.1:{self.peers}"]
        line += ["--bootstrap", f"http://127.0.0.1:{self.first.peers}"] if self.first else []
        environment = os.environ | {f"QDRANT__{name}": str(value) for name, value in settings.items()}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(line, cwd=self.folder, env=environment, stdout=log, stderr=log)
        self.ready()

    @retry(stop=stop_after_delay(300), wait=wait_fixed(0.5))
    def ready(self) -> None:
        urlopen(f"http://127.0.0.1:{self.http}/readyz", timeout=5).close()

    def kill(self) -> None:
        with suppress(AttributeError):
            self.process.kill()
            self.process.wait()


@contextmanager
def running(folder: Path, count: int) -> Iterator[tuple[str, list[Node]]]:
    """A database's URL, and the nodes."""
    with ExitStack() as stack:
        nodes: list[Node] = []
        for number in range(count):
            nodes.append(node := Node(folder / f"node{number}", nodes[0] if nodes else None, count > 1))
            stack.callback(node.kill)
            node.start()
        hosts, ports = ",".join(f"127.0.0.1:{n.http}" for n in nodes), ",".join(str(n.grpc) for n in nodes)
        yield f"http://{hosts}/bench?grpc={ports}", nodes


def contract(url: str) -> None:
    tests = Path(__file__).parents[1] / "tests/test_store.py"
    line = [Path(STRUCTREC[0]).with_name("pytest"), "-q", tests, "-k", "server"]
    done = subprocess.run(line, env=os.environ | {"STRUCTREC_TEST_URL": url.replace("/bench", "")}, capture_output=True)
    report("contract", passed=not done.returncode, summary=done.stdout.decode().splitlines()[-1])


def suite(shared: Path, url: str) -> None:
    output = command("query", shared / "data/suite/queries.csv", "--db", url, "--json")[0]
    report("suite", **score(shared, output.splitlines()), check=json.loads(command("check", "--db", url, "--json")[0]))


def one(shared: Path, folder: Path) -> None:
    """Also the CPU that the one writer needs, beside that of the machines which extract."""

    def seconds(*arguments: object) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command(*arguments)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    gallery = shared / "data/suite/gallery.csv"
    with running(folder, 1) as (url, _):
        contract(url)
        for db, options in ((url, []), (url.replace("/bench", "/light"), ["--no-parts"])):
            extracting = seconds("ingest", gallery, "--db", db, "--defer", *options)
            writing = seconds("consolidate", "--db", db)
            report(f"writer {options}", ms=1000 * writing / len(rows(gallery)), share=writing / (writing + extracting))
        suite(shared, url)


def three(shared: Path, folder: Path) -> None:
    with running(folder, 3) as (url, nodes):
        contract(url)
        kill_each(shared, folder, url, nodes)
        command("ingest", shared / "data/suite/gallery.csv", "--db", url)
        suite(shared, url)


def kill_each(shared: Path, folder: Path, url: str, nodes: list[Node]) -> None:
    """While a node is killed, is down and returns, further pictures go in and queries are asked."""
    gallery = rows(shared / "data/suite/gallery.csv")[::13]
    steps = [write_manifest(folder / f"{step}.csv", gallery[step::4]) for step in range(4)]
    labels = {row["label"] for row in rows(steps[0])}
    known = [row for row in rows(shared / "data/suite/queries.csv") if row["label"] in labels]
    command("ingest", steps[0], "--db", url, "--replicas", 3)
    with Database(url) as database:
        known = [row for row in known if database.query(row["path"]).label == row["label"]]
        for number, (node, step) in enumerate(zip(nodes, steps[1:], strict=True)):
            ingest = subprocess.Popen([*STRUCTREC, "ingest", step, "--db", url], stderr=subprocess.DEVNULL)
            outage, answers = threading.Thread(target=interrupt, args=(node, database)), []
            outage.start()
            for row in cycle(known):
                answers.append((database.query(row["path"]), row["label"]))
                time.sleep(0.3)
                if ingest.poll() is not None and not outage.is_alive():
                    break
            report(
                f"node {number} killed",
                queries=len(answers),
                wrong=sum(answer.label != label for answer, label in answers),
                longest_ms=max(answer.elapsed_ms for answer, _ in answers),
                ingest_status=ingest.returncode,
                check=database.check().model_dump(),
            )


def interrupt(node: Node, database: Database) -> None:
    deadline = time.monotonic() + 120
    while not database.info().pending and time.monotonic() < deadline:
        time.sleep(0.2)
    node.kill()
    time.sleep(DOWN_SECONDS)
    node.start()


if __name__ == "__main__":
    run_parts(__doc__, one, three)
