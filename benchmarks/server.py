"""The suite on a real server, named by $STRUCTREC_TEST_URL as for the tests. It makes and drops one database there."""

import os
import uuid
from pathlib import Path

from common import command, report, run_parts, score

from structrec_vdb.runtime.workers import WorkerPool
from structrec_vdb.store import open_store


def server(shared: Path, folder: Path) -> None:
    base, mark, options = os.environ["STRUCTREC_TEST_URL"].partition("?")
    url = f"{base.rstrip('/')}/bench-{uuid.uuid4().hex}{mark}{options}"
    try:
        command("ingest", shared / "data/suite/gallery.csv", "--db", url)
        command("check", "--db", url)
        for method in ("auto", "histogram"):
            output = command("query", shared / "data/suite/queries.csv", "--db", url, "--method", method, "--json")[0]
            report(f"server, {method}", **score(shared, output.splitlines()))
    finally:
        store = open_store(url, False, 1, WorkerPool())
        for name in store.names():
            store.drop(name)


if __name__ == "__main__":
    run_parts(__doc__, server)
