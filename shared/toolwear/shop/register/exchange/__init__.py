"""The register as CSV files: tool types, tools and the job queue."""

from toolwear.shop.register.exchange.importing import Sheet, import_sheets, queue_sheet, register_sheet
from toolwear.shop.register.exchange.job_rows import export_queue
from toolwear.shop.register.exchange.report import ImportResult
from toolwear.shop.register.exchange.tool_rows import export_tools
from toolwear.shop.register.exchange.type_rows import export_types

__all__ = [
    "ImportResult",
    "Sheet",
    "export_queue",
    "export_tools",
    "export_types",
    "import_sheets",
    "queue_sheet",
    "register_sheet",
]
