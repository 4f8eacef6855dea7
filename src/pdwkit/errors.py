"""The errors that users see. Each message is one line: what is wrong, where, and what to do."""


class PdwkitError(Exception):
    """Bad input or a failed run. The command exits with status 1."""


class UsageError(PdwkitError, ValueError):
    """An option that makes no sense whatever the input. The command exits with status 2."""
