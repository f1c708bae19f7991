"""Errors, divided by whose fault they are. A provider's errors are not here: they reach the caller unchanged."""


class UserError(Exception):
    """A bad flag, config key or input file. The message is one line that names the cause."""


class UnreadableError(Exception):
    """A request body that rehit does not understand. It goes upstream as it came."""
