"""CSV files out and in."""

from fastapi import APIRouter, Response

from toolwear.core.errors import ToolwearError
from toolwear.files.tables import write_table
from toolwear.shop.register import exchange, reports
from toolwear.shop.register.queue import load_queue
from toolwear.store.overview import read_plan
from toolwear_services.console.receipts import Receipt
from toolwear_services.console.rendering import counted
from toolwear_services.console.request_context import CurrentContext, RequestContext

MAX_UPLOAD_BYTES = 4 * 2**20


class Csv(Response):
    media_type = "text/csv"


downloads = APIRouter(default_response_class=Csv)


@downloads.get("/schedule.csv")
def schedule_csv(context: CurrentContext, machine: str = "") -> Csv:
    """The change list, with the columns of `toolwear schedule --csv` and `simulated`."""
    wanted = context.machine_filter(machine)
    with context.read() as connection:
        rows = reports.change_rows(read_plan(connection, context.now, wanted), context.plant.timezone)
    marked = (row | {"simulated": row["machine"] in context.simulated} for row in rows)
    return _attachment("schedule.csv", write_table((*reports.CHANGE_COLUMNS, "simulated"), marked))


@downloads.get("/tool-types.csv")
def tool_types_csv(context: CurrentContext) -> Csv:
    """The tool types, as the register imports them."""
    return _attachment("tool-types.csv", exchange.export_types(context.database))


@downloads.get("/tools.csv")
def tools_csv(context: CurrentContext) -> Csv:
    """The mounted tools, as the register imports them."""
    return _attachment("tools.csv", exchange.export_tools(context.plant, context.database))


def import_register(context: RequestContext, data: bytes) -> Receipt:
    """Import a CSV file of tool types or of mounted tools: all rows, or none if one is wrong."""
    report = exchange.import_register(context.register, _not_empty(data), "The file")
    changed = counted(report.types, "tool type") if report.types else counted(report.tools, "tool")
    return Receipt(f"Imported: {changed} added or changed, {counted(report.unchanged, 'row')} unchanged")


def import_queue(context: RequestContext, data: bytes) -> Receipt:
    """Replace the job queue by a CSV file with the columns machine, program and parts."""
    entry = load_queue(context.register, _not_empty(data))
    return Receipt(reports.entry_in_words(entry, context.plant.timezone), entry)


def _not_empty(data: bytes) -> bytes:
    if not data:
        raise ToolwearError("The file is empty. Send a CSV file.")
    return data


def _attachment(name: str, data: bytes) -> Csv:
    return Csv(data, headers={"Content-Disposition": f'attachment; filename="{name}"'})
