"""`toolwear predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from toolwear.core.errors import ToolwearError
from toolwear_services.cli.options import json_option
from toolwear_services.cli.training_options import check_cost_option, late_cost_option, parse_settings

if TYPE_CHECKING:
    from toolwear.scheduling.predictions import AdvisedPrediction

_LINE = "{:<10} {:>8} {:>12}  {:<8}  {:<13}  {:>9} {:>13}  {:<6}  {:<36}  {}"
_HEADER = _LINE.format(
    "tool",
    "wear um",
    "90% interval",
    "class",
    "chip",
    "min left",
    "90% interval",
    "advice",
    "recording",
    "notes",
)


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=click.Path(path_type=Path))
@json_option
@click.option("--explain", is_flag=True, help="Show how much each input and channel adds to an estimate.")
@click.option(
    "--condition",
    "conditions",
    metavar="NAME=VALUE",
    multiple=True,
    help="A cutting condition of recordings outside a data set, such as spindle_rpm=2400. Repeatable.",
)
@click.option(
    "--rate-hz",
    type=click.FloatRange(min=0, min_open=True),
    help="The sample rate of recordings that state none. By default, that of the training files.",
)
@late_cost_option
@check_cost_option
def command(
    model: Path,
    inputs: tuple[Path, ...],
    as_json: bool,
    explain: bool,
    conditions: tuple[str, ...],
    rate_hz: float | None,
    late_cost: float | None,
    check_cost: float | None,
) -> None:
    """Estimate wear for a data set's rows, or for each window of recordings.

    In a data set each tool is followed as it would be live, and labels are never read. Each row also gets
    the remaining life, and the advice to keep, check or change the tool. An INPUT may also be a folder of
    recordings. A recording that cannot be read gets its line, with the flag `unreadable`.
    """
    import msgspec

    from toolwear.core.vocabulary import Conditions
    from toolwear.models.bundle import load_bundle
    from toolwear.models.prediction import GAUGE_UNUSED
    from toolwear.scheduling.predictions import predict_inputs
    from toolwear.scheduling.row_advice import Prices

    stated = parse_settings("--condition", conditions, Conditions)
    bundle = load_bundle(model)
    if bundle.simulated:
        click.echo(
            "This model was trained on simulated data, so it does not apply to a real machine.", err=True
        )
    lines = predict_inputs(bundle, inputs, stated, Prices.of(late_cost, check_cost), rate_hz, explain)
    if not as_json:
        click.echo(_HEADER)
    unused_gauges = 0
    for line in lines:
        unused_gauges += GAUGE_UNUSED in line.flags
        click.echo(msgspec.json.encode(line) if as_json else _table_line(line, explain))
        if line.problem:
            click.echo(line.problem, err=True)
    if unused_gauges:
        click.echo("`gauge_um` was not used. It needs a `wear_limit_um` in dataset.toml.", err=True)
    if missing := [str(path) for path in inputs if not path.exists()]:
        raise ToolwearError(f"No such file or folder: {', '.join(missing)}.")


def _table_line(line: "AdvisedPrediction", explain: bool) -> str:
    wear = span = left = left_span = "-"
    if line.wear_um is not None:
        wear, span = f"{line.wear_um:.0f}", f"{line.wear_low_um:.0f}-{line.wear_high_um:.0f}"
    if line.remaining_min is not None:
        left, left_span = (
            f"{line.remaining_min:.1f}",
            f"{line.remaining_low_min:.1f}-{line.remaining_high_min:.1f}",
        )
    source = line.file or ("-" if line.cutting_min is None else f"at {line.cutting_min:g} min")
    if line.start_s is not None and line.end_s is not None:
        source += f" {line.start_s:.1f}-{line.end_s:.1f} s"
    notes = [*line.flags, *(f"{channel} {fault}" for channel, fault in line.faults.items())]
    if explain:
        leading = sorted(line.drivers.items(), key=lambda driver: -driver[1])[:4]
        notes += [f"{name} {share:.0%}" for name, share in leading if share >= 0.01]
    cells = line.tool, wear, span, line.wear_class, line.chip, left, left_span, line.advice, source
    text = _LINE.format(*(cell or "-" for cell in cells), ", ".join(notes))
    return "".join(char if char.isprintable() else "?" for char in text.rstrip())
