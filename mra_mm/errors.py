"""The error that commands report as one message, with no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake in the user's files, config or arguments. The message names the cause and the cure."""


@contextmanager
def as_user_errors() -> Iterator[None]:
    """Make a file that cannot be read or written a `UserError`. Each function of the API is decorated with this."""
    try:
        yield
    except UserError as error:
        if str(error).startswith("Caught "):  # a data loader's worker prefixes its own traceback
            raise UserError(str(error).rpartition(f"{type(error).__name__}: ")[2].strip()) from error
        raise
    except OSError as error:
        if error.filename is None:
            raise
        raise UserError(f"{error.filename}: {error.strerror}.") from error
