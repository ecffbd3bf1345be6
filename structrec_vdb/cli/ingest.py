"""`ingest` and `consolidate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ..database import WAIT
from ..errors import InputError
from ..results import Ingested, Outcome, Picture
from ..settings import Cluster, LabelRule, Settings, parse_pairs, parse_region
from ..standalone import EXTRA, Finder, Request, needs_extra, survey
from ..text import counted, size_of
from . import options as o
from .output import ask, describe_loss, say, show, show_json

LARGE_INGEST = 20_000  # pictures, from which an ingest says what it will need
# The disk and the memory that a picture needs, in bytes, as `docs/scaling.md` estimates them.
NEEDS = {"with parts": (200_000, 55_000), "with --no-parts": (90_000, 12_000)}


def ingest(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Files, folders or CSV manifests.", readable=False)
    ],
    db: o.Db = o.DEFAULT_DB,
    label: Annotated[str | None, typer.Option(help="The label of all these pictures.")] = None,
    label_from: Annotated[
        LabelRule | None, typer.Option(help="Label by subfolder, file name, whole path or parent folder.")
    ] = None,
    meta: Annotated[list[str] | None, typer.Option(metavar="K=V", help="Metadata for all these pictures.")] = None,
    region: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Enrol only this part, in pixels.")] = None,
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
    request = Request(sources, label, label_from, dict(parse_pairs(meta)), exclude or (), sync, parse_region(region))
    finder = Finder(request.exclude)
    total = sum(1 for _ in finder.entries(sources))
    if not total and not sync:
        raise InputError(f"there are no pictures in {', '.join(map(str, sources))}{_unsupported(finder.unsupported)}")
    if "://" not in db and not Path(db).expanduser().exists():
        survey(request, None)  # labels that are ambiguous stop it before a database is made

    def confirm(pictures: list[Picture]) -> bool:
        describe_loss(pictures)
        return yes or (
            sys.stdin.isatty()
            and ask("That is a large share, or a folder is empty, as an unmounted disk is. Remove them?")
        )

    with o.opened(db, wait, create=not dry_run, settings=settings, cluster=cluster) as database:
        if total >= LARGE_INGEST:
            _forecast(total, database.settings)
        summary = database.ingest(
            sources,
            label=label,
            label_from=label_from,
            metadata=request.metadata,
            region=request.region,
            exclude=request.exclude,
            sync=sync,
            confirm=confirm,
            dry_run=dry_run,
            defer=defer,
            report=_report,
        )
    if dry_run and as_json:
        show_json(summary)
    elif dry_run:
        _preview(summary, sync)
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
    for name, needs in NEEDS.items():
        disk, memory = (size_of(each * total * max(1, (settings.size / 320) ** 2)) for each in needs)
        say(f"{counted(total, 'picture')} {name} need about {disk} of disk and {memory} of memory")


def _preview(summary: Ingested, sync: bool) -> None:
    for change in summary.relabelled:
        show(f"would relabel {change.image or change.id}: {change.old} → {change.new}")
    for picture in summary.missing:
        show(f"would remove {picture.image} ({picture.label})")
    show(f"This would relabel {counted(len(summary.relabelled), 'picture')}.")
    if sync:
        show(f"A sync would remove {counted(len(summary.missing), 'picture')}.")
    _warn_of_joins(summary)


def _warn_of_joins(summary: Ingested) -> None:
    if held := summary.not_joined:
        say(
            f"Kept the labels of {counted(len(held), 'picture')}, since their paths would join labels, such as "
            f"{held[0].old!r} into {held[0].new!r}. Choose a rule with --label-from, or use `structrec relabel`"
        )


def _report(outcome: Outcome) -> None:
    kind = "note" if not outcome.error else "still failing" if outcome.known else "failed"
    say(f"{kind}: {outcome.source}: {outcome.error or outcome.note}")


def _unsupported(counts: dict[str, int]) -> str:
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in sorted(counts.items()))
    readable = [suffix for suffix in sorted(counts) if needs_extra(suffix)]
    cure = f"; {EXTRA} adds {', '.join(readable)}" if readable else ""
    return f" (passed over, as their types cannot be decoded: {listed}{cure})" if counts else ""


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
        say(f"Kept {counted(len(summary.missing), 'picture')} whose files are gone; add --yes to remove them")
    _warn_of_joins(summary)
    if summary.failed or summary.missing or summary.not_joined:
        raise typer.Exit(1)
