"""The errors that users see."""


class ToolwearError(Exception):
    """Something a user can correct. The message names the cause and, where there is one, the remedy."""


class UnavailableError(ToolwearError):
    """A server cannot be reached or cannot write just now. The same call may succeed later."""


class UnstorableError(ToolwearError):
    """The database refuses what it was given, and always will."""


class UnconfirmedError(ToolwearError):
    """A question. Nothing was done, and the same call succeeds once the person has confirmed it."""


class ConflictError(ToolwearError):
    """Somebody else has changed the same thing since this person looked at it."""
