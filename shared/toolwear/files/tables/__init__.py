"""The CSV tables that users type or open: one reader and one writer."""

from toolwear.files.tables.reading import Row, Table, read_table
from toolwear.files.tables.writing import write_table

__all__ = ["Row", "Table", "read_table", "write_table"]
