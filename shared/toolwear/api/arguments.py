"""Checking the arguments of the functions that users call."""

import inspect
import reprlib
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pydantic import ConfigDict, ValidationError, validate_call

from toolwear.core.errors import ToolwearError
from toolwear.core.extras import needing_train_extra
from toolwear.core.validation import invalid

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Converts each argument to its annotated type, as numpy's numbers need, or raises ToolwearError."""
    validated = validate_call(config=_CONFIG)(function)
    names = list(inspect.signature(function).parameters)

    @wraps(function)
    def call(*arguments: Arguments.args, **named: Arguments.kwargs) -> Result:
        try:
            with needing_train_extra():
                return validated(*arguments, **named)
        except ValidationError as error:
            problem = error.errors()[0]
            name = names[min(place, len(names) - 1)] if isinstance(place := problem["loc"][0], int) else place
            given = reprlib.repr(problem["input"])
            why = invalid([{**problem, "loc": [name]}])
            raise ToolwearError(f"{function.__name__} cannot take {name}={given}: {why}") from None

    return call
