"""The error that commands report as one message, with no traceback."""


class UserError(ValueError):
    """A mistake in the user's files, config or arguments. The message names the cause and the cure."""
