"""A collection that changes: batches, removals, small additions, and kills."""

import random
import shutil
import statistics
import subprocess
import time
from pathlib import Path

from common import STRUCTREC, command, distractors, report, rows, run_parts, top1, write_manifest

from structrec_vdb import Database

KILLS = 200


def history(shared: Path, folder: Path) -> None:
    """The same gallery by three histories."""
    gallery = rows(shared / "data/suite/gallery.csv")

    def measure(name: str, database: Database) -> None:
        info, scores = database.info(), {method: top1(shared, database, method) for method in ("parts", "histogram")}
        report(name, **scores, stored=info.parts, pruned=info.pruned, sound=database.check().ok)

    with Database(folder / "bulk", create=True) as database:
        database.ingest(shared / "data/suite/gallery.csv")
        measure("one ingest", database)
        database.ingest(random.Random(0).sample(distractors(shared), 300), metadata={"kind": "distractor"})
        database.remove(where={"kind": "distractor"})
        measure("300 added and removed", database)
    random.Random(0).shuffle(gallery)
    with Database(folder / "batches", create=True) as database:
        for number in range(10):
            database.ingest(write_manifest(folder / "batch.csv", gallery[number::10]))
        measure("10 shuffled batches", database)


def additions(shared: Path, folder: Path) -> None:
    """The command's seconds for 10 more pictures, and for an unchanged folder."""
    gallery, source = rows(shared / "data/suite/gallery.csv"), shared / "data/suite/distractors"
    command("ingest", write_manifest(folder / "200.csv", gallery[::3][:200]), "--db", folder / "small")
    first, again = (command("ingest", source, "--label-from", "path", "--db", folder / "large")[1] for _ in range(2))
    report("an unchanged folder", files=len(distractors(shared)), first_s=first, again_s=again, ratio=again / first)
    command("ingest", shared / "data/suite/gallery.csv", "--db", folder / "large")
    paintings, seconds = sorted((shared / "data/museum/gallery").iterdir()), {"small": [], "large": []}
    for start in range(0, 70, 10):
        for name, times in seconds.items():
            times.append(round(command("ingest", *paintings[start : start + 10], "--db", folder / name)[1], 2))
    small, large = (statistics.median(times) for times in seconds.values())
    report("adding 10", to_200_s=small, to_all_s=large, ratio=large / small, **seconds)


def small_cases(shared: Path, folder: Path) -> None:
    """Collections of odd shapes: many identical files, and a few labels that have all the pictures."""
    for count in (500, 2000):
        (source := folder / f"{count}/same").mkdir(parents=True)
        for number in range(count):
            shutil.copy(distractors(shared)[0], source / f"{number}.jpg")
        first, again = (command("ingest", source.parent, "--sync", "--db", folder / f"{count}.db")[1] for _ in range(2))
        report(f"{count} identical files", first_s=first, again_s=again)
    listed = [{"path": path, "label": f"l{number % 3}"} for number, path in enumerate(distractors(shared))]
    command("ingest", write_manifest(folder / "three.csv", listed), "--no-parts", "--db", folder / "three")
    with Database(folder / "three") as database:
        for top in (1, 5):
            times = [database.query(row["path"], top=top).elapsed_ms for row in listed[::20]]
            report(f"3 labels, {len(listed)} pictures, top {top}", median_ms=statistics.median(times))


def kills(shared: Path, folder: Path) -> None:
    """Kill commands at random moments, and run them again."""
    chance, db, gallery = random.Random(0), folder / "db", rows(shared / "data/suite/gallery.csv")
    command("ingest", write_manifest(folder / "base.csv", base := gallery[:24]), "--db", db)
    for row in gallery[24:60]:
        (folder / "more" / row["label"]).mkdir(parents=True, exist_ok=True)
        shutil.copy(row["path"], folder / "more" / row["label"])
    steps = [(["ingest", folder / "more"], 60), (["rebuild"], 60), (["remove", folder / "more", "--yes"], 24)]
    durations = [command(*arguments, "--db", db)[1] for arguments, _ in steps]
    with Database(db) as database:
        parts = database.info().parts
    killed = faults = alarms = rounds = 0
    while killed < KILLS or rounds % 3:
        (arguments, expected), duration = steps[rounds % 3], durations[rounds % 3]
        line, rounds = [*STRUCTREC, *map(str, arguments), "--db", db], rounds + 1
        with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            time.sleep(chance.uniform(0.25, duration))
            process.kill()
        killed += process.returncode < 0
        with Database(db) as database:
            alarms += any("damaged" in line or "without a record" in line for line in database.check().problems)
            for method in ("parts", "histogram"):
                answers = database.query_many([row["path"] for row in base[::4]], method=method)
                faults += sum(answer.label != row["label"] for row, answer in zip(base[::4], answers, strict=True))
        subprocess.run(line, capture_output=True)  # a removal that had finished now has nothing to remove
        with Database(db) as database:
            faults += not database.check().ok or database.info().images != expected
            drift = database.info().parts - parts
    report("kill -9", killed=killed, faults=faults, false_alarms=alarms, parts_drift=drift)


if __name__ == "__main__":
    run_parts(__doc__, history, additions, small_cases, kills)
