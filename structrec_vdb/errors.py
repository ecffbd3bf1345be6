"""Every failure that a caller is expected to handle."""

from typing import Self


class StructrecError(Exception):
    """The base of all of this package's errors. Its message names the cause in one line."""


class UsageError(StructrecError, ValueError):
    """An option or argument cannot be used."""


class InputError(StructrecError):
    """A picture, a folder or a manifest cannot be read."""


class NotFoundError(StructrecError):
    """There is no such database, picture or label."""


class StoreError(StructrecError):
    """The database cannot be opened, read or written."""


class BusyError(StoreError):
    """Another process holds the database."""


class RefusedError(StoreError):
    """A server's key does not allow a request."""


class FormatError(StoreError):
    """The database has a newer format than this release knows."""


class DamageError(StoreError):
    """Stored data is lost or unreadable."""

    def __init__(self, message: str, collection: str = "") -> None:
        super().__init__(message)
        self.collection = collection

    @classmethod
    def of(cls, location: str, collection: str, cause: str) -> Self:
        """The error for a collection of the database at a location. Its message says what to do."""
        cure = "Restore the database from a copy, or run `structrec check --repair` to save what can be saved"
        return cls(f"{location} is damaged: in {collection}, {cause}. {cure}", collection)


class GoneError(DamageError):
    """A collection is not there. A reader that meets this during a rebuild starts again on the new one."""
