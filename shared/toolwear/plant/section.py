"""What all sections of the plant file share."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationInfo

MAX_PLANT_NAME_LENGTH = 100


class Section(BaseModel):
    """Refuses unknown keys, so that a mistyped setting does not fall back to its default unnoticed."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False)


def _beside_the_plant_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


PlantPath = Annotated[Path, AfterValidator(_beside_the_plant_file)]
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_PLANT_NAME_LENGTH)
]
