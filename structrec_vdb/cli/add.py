"""`ingest` and `consolidate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..catalogue.capacity import LARGE_INGEST, needs
from ..database import WAIT
from ..errors import InputError
from ..ingest import Request
from ..pictures.sources import Finder
from ..results import Ingested, Outcome, Picture
from ..settings import Cluster, LabelRule, Settings, parse_pairs
from ..text import counted, size_of
from . import options as o
from .output import ask, describe_loss, say, show, show_json


def ingest(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Files, folders or CSV manifests.", readable=False)
    ],
    db: o.Db = o.DEFAULT_DB,
    label: Annotated[str | None, typer.Option(help="The label of all these pictures.")] = None,
    label_from: Annotated[LabelRule | None, typer.Option(help="Label by subfolder, file name or whole path.")] = None,
    meta: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Metadata for all these pictures.")] = None,
    exclude: o.Exclude = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also remove pictures whose files have left the folders.")
    ] = False,
    yes: o.Yes = False,
    dry_run: o.DryRun = False,
    defer: Annotated[bool, typer.Option("--defer", help="Only extract, for a later `consolidate`.")] = False,
    detector: o.Detector = None,
    size: o.Size = None,
    features: o.FeatureCount = None,
    selection: o.Select = None,
    parts: o.Parts = None,
    prune: o.Prune = None,
    merge: o.MergeMode = None,
    consolidate: o.Consolidate = True,
    prune_distance: o.PruneDistance = None,
    merge_distance: o.MergeDistance = None,
    shards: o.Shards = None,
    replicas: o.Replicas = None,
    on_disk: o.OnDisk = None,
    wait: o.Wait = WAIT,
    as_json: o.Json = False,
) -> None:
    """Add pictures, and create the database if there is none.

    A picture in a subfolder takes that subfolder's path as its label, and any other its file name.

    Example: structrec ingest covers/ --meta shelf=north
    """
    extraction = {"detector": detector, "size": size, "features": features, "selection": selection}
    distances = {"prune_distance": prune_distance, "merge_distance": merge_distance}
    settings = Settings(
        **o.settings_given(consolidate, parts=parts, prune=prune, merge=merge, **extraction, **distances)
    )
    cluster = Cluster(**o.given(shards=shards, replicas=replicas, on_disk=on_disk))
    request = Request(sources, label, label_from, dict(parse_pairs(meta)), exclude or (), sync)
    finder = Finder(request.exclude)
    total = sum(1 for _ in finder.entries(sources))
    if not total and not sync:
        raise InputError(f"there are no pictures in {', '.join(map(str, sources))}{_unsupported(finder.unsupported)}")

    def confirm(pictures: list[Picture]) -> bool:
        describe_loss(pictures)
        return yes or (sys.stdin.isatty() and ask("That is a large share. Remove them?"))

    with o.opened(db, wait, create=not dry_run, settings=settings, cluster=cluster) as database:
        if total >= LARGE_INGEST:
            _forecast(total, database.settings)
        summary = database.ingest(
            sources,
            label=label,
            label_from=label_from,
            metadata=request.metadata,
            exclude=request.exclude,
            sync=sync,
            confirm=confirm,
            dry_run=dry_run,
            defer=defer,
            report=_report,
            total=total,
        )
    if dry_run and as_json:
        show_json(summary)
    elif dry_run:
        for picture in summary.missing:
            show(f"would remove {picture.image} ({picture.label})")
        show(f"A sync would remove {counted(len(summary.missing), 'picture')}.")
    else:
        _conclude(summary, as_json)


def consolidate(db: o.Db = o.DEFAULT_DB, wait: o.Wait = WAIT, as_json: o.Json = False) -> None:
    """Take in the pictures of `ingest --defer`, and finish interrupted work.

    Example: structrec consolidate --db http://localhost:6333/archive
    """
    with o.opened(db, wait) as database:
        summary = database.ingest(report=_report)
    _conclude(summary, as_json)


def _forecast(total: int, settings: Settings) -> None:
    for name, parts in (("with parts", True), ("with --no-parts", False)):
        disk, memory = needs(total, settings, parts)
        say(f"{counted(total, 'picture')} {name} need about {size_of(disk)} of disk and {size_of(memory)} of memory")


def _report(outcome: Outcome) -> None:
    kind = "note" if not outcome.error else "still failing" if outcome.known else "failed"
    say(f"{kind}: {outcome.source}: {outcome.error or outcome.note}")


def _unsupported(counts: dict[str, int]) -> str:
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(counts.items()))
    return f" (passed over, as their types cannot be decoded: {listed})" if counts else ""


def _conclude(summary: Ingested, as_json: bool) -> None:
    if as_json:
        show_json(summary)
    else:
        names = ("replaced", "updated", "unchanged", "deferred", "removed", "failed", "known_failures")
        counts = [f"{count:,} {name.replace('_', ' ')}" for name in names if (count := getattr(summary, name))]
        show(", ".join([f"Added {counted(summary.added, 'picture')}", *counts]) + _unsupported(summary.unsupported))
        if summary.new_labels:
            more = ", …" if summary.new_labels > len(summary.examples) else ""
            show(f"Made {counted(summary.new_labels, 'label')}: {', '.join(summary.examples)}{more}")
    if summary.missing:
        say(f"Kept {counted(len(summary.missing), 'picture')} whose files are gone; add --yes to remove so many")
    if summary.failed or summary.missing:
        raise typer.Exit(1)
