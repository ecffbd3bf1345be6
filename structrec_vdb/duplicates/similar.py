"""The relatives of one stored picture."""

from ..repository.records import Record, conditions
from ..repository.repository import Repository
from ..results import Related
from ..runtime.threads import parallel_map
from ..settings import RELATIONS, Where
from .contents import Content, Contents
from .families import MOST_PATIENCE, Families
from .listing import closeness, details, entries


def find_similar(repository: Repository, record: Record, path: str | None, where: Where) -> list[Related]:
    """The closest relations first. Of the picture's own files, all but `path` are `identical`."""
    contents = Contents(repository)
    families, own = Families(contents, RELATIONS, where), contents.of(record)
    families.search_from(own, MOST_PATIENCE)
    for other in filter(families.has_pasted, list(families.links[own])):  # to learn whether that one is a collage
        families.search_from(other)

    def allowed(content: Content) -> Content:
        return Content([each for each in content.records if each.passes(conditions(where))])

    asked = path or next((each for each in own.files if each in record.files), None)
    found = list(entries(allowed(own), "identical", kept=asked))
    for each in found:
        each.files = [file for file in each.files if file.relation]
        each.paths = [file.path for file in each.files]
        each.image, each.modified = (each.files[0].path, each.files[0].modified) if each.files else (None, None)
    found = [each for each in found if each.files or each.id != record.id]
    relations = parallel_map(lambda other: families.relation(own, other), list(families.links[own]))
    for relation in sorted(filter(None, relations), key=closeness):
        original = relation.other is own
        fields = details(relation.reversed() if original else relation)
        found += entries(
            allowed(relation.first if original else relation.other), relation.name, original=original, **fields
        )
    return found
