"""Every failure that a caller is expected to handle."""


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


class FormatError(StoreError):
    """The database has another format than this release uses."""


class GoneError(StoreError):
    """A collection is not there. A reader that meets this during a rebuild starts again on the new one."""
