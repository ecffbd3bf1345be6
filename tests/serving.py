"""The real service, on loopback."""

import os
import subprocess
from contextlib import contextmanager

import httpx
from helpers import STRUCTREC, cover, encoded, saved

from structrec_vdb import Database

HOSTILE = "<img src=x onerror=alert(1)>"
TOKENS = {"STRUCTREC_TOKEN": "owner", "STRUCTREC_READ_TOKEN": "reader"}


@contextmanager
def serving(db, *options, **environment):
    """A client, with the service's `process`."""
    arguments = [*STRUCTREC, "serve", "--db", db, "--port", "0", *options]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Serving")).split()[-1]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()


def catalogue(folder):
    """A database of three covers, of which two have copies."""
    photos, labels = folder / "secret-place", ["Harbour", "Orchard", HOSTILE]
    with Database(folder / "db", create=True) as database:
        for seed, label in enumerate(labels):
            database.add(saved(cover(seed), photos / f"{seed}.jpg", quality=90), label, metadata={"shop": "north"})
        database.add(saved(cover(0).reduce(2), photos / "=small.jpg"), "Harbour")
        database.add(saved(cover(0).crop((30, 60, 300, 400)), photos / "crop.jpg"), "Harbour")
        (photos / "twin.jpg").write_bytes(encoded(cover(1), quality=90))
        database.add(photos / "twin.jpg", "Orchard")
    return folder / "db"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}
