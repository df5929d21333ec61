"""Names that a file in a local code page has garbled. Its bytes cannot show that, but known names can."""

from collections.abc import Collection

from toolwear.core.names import name_key
from toolwear.files.tables import Table

_NAME_COLUMNS = ("machine", "tool", "tool_type", "sister_group", "program")
_SAVED_AS = ("utf-8", "cp850", "cp852", "mac_roman", *(f"cp{number}" for number in range(1250, 1258)))


def refuse_garbled(table: Table, known: Collection[str]) -> None:
    """The whole file is refused, since its new names will be garbled too."""
    garbled = {
        name_key(name.encode(encoding, "replace").decode("cp1252", "replace")): name
        for name in known
        if not name.isascii()
        for encoding in _SAVED_AS
    }
    for name in known:
        garbled.pop(name_key(name), None)
    for row in table if garbled else ():
        for column in _NAME_COLUMNS:
            if meant := garbled.get(name_key(row.text(column))):
                raise row.problem(
                    column, f"is {meant!r} with its letters garbled. Save the file as CSV UTF-8"
                )
