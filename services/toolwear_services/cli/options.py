"""Arguments that several commands take."""

from pathlib import Path

import click

from toolwear.core.quantities import Quantity

plant_argument = click.argument("plant_file", metavar="PLANT", type=click.Path(path_type=Path))
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")


class QuantityType(click.ParamType):
    """A number with either decimal mark, and with or without a unit."""

    name = "number"

    def __init__(self, quantity: Quantity) -> None:
        self._quantity = quantity

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            number = self._quantity.typed(value)
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)
        return int(number) if self._quantity.whole and isinstance(number, float) else number
