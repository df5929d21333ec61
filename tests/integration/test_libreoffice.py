"""Exports with one edit each, as LibreOffice saved them. tests/support/libreoffice.py makes the files."""

import pytest

from tests.support.console import browsing
from tests.support.libreoffice import FOLDER, LOCALES, exporting_shop
from toolwear.files.tables import read_table


def as_of_today(saved, then, today):
    """Stamps and dates belong to one database. Those that came through intact are swapped for today's."""
    for old, new in zip(*(read_table(data, ["export_stamp"]) for data in (then, today)), strict=True):
        for column in ("export_stamp", "as_of"):
            saved = saved.replace(old.text(column).encode(), new.text(column).encode())
    return saved


@pytest.mark.parametrize("locale", LOCALES)
def test_only_the_edited_cells_change_although_names_were_saved_as_numbers(sqlite_database, locale):
    shop, exports = exporting_shop(sqlite_database)
    changes = []
    with browsing(shop.plant, sqlite_database) as client:
        for name, today in exports.items():
            saved, then = ((folder / f"{name}.csv").read_bytes() for folder in (FOLDER / locale, FOLDER))
            address = f"/api/v1/import-{'queue' if name == 'queue' else 'register'}"
            report = client.post(address, content=as_of_today(saved, then, today)).json()["report"]
            assert (report["not_applied"], report["unused_columns"]) == ([], [])
            changes += [(change["subject"], change["column"], change["new"]) for change in report["changes"]]
        assert [job["program"] for job in client.get("/api/v1/queue").json()] == ["0012", "O2"]
    assert changes == [
        ("Fräser ø12", "stock", "9"),
        ("mill T3 (007)", "age_min", "40"),
        ("mill O2", "parts", "6"),
    ]
    assert [view.life.tool for view in shop.tools()] == ["007", "1E5", "123456789012345678"]
