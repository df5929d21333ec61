"""`dataset.toml`."""

import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.core.limits import MAX_CHANNELS, MAX_RATE_HZ
from toolwear.core.vocabulary import MODALITIES
from toolwear.files.recordings.matching import MIN_RATE_HZ
from toolwear.files.tables.dialect import decode
from toolwear.files.tables.text import name_key, snake_case
from toolwear.signals.channels import ChannelSpec

SETTINGS_FILE = "dataset.toml"
MAX_SETTINGS_BYTES = 2**18
MAX_CHANNEL_NAME_LENGTH = 100
MAX_WEAR_UM = 20_000


class DatasetSettings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    name: str = ""
    wear_limit_um: Annotated[float, msgspec.Meta(gt=0, le=MAX_WEAR_UM)] | None = None
    rate_hz: Annotated[float, msgspec.Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)] | None = None
    simulated: bool = False
    channels: Annotated[tuple[ChannelSpec, ...], msgspec.Meta(max_length=MAX_CHANNELS)] = ()

    def __post_init__(self) -> None:
        keys = Counter(name_key(channel.name) for channel in self.channels)
        for channel in self.channels:
            key, name = name_key(channel.name), channel.name[:MAX_CHANNEL_NAME_LENGTH]
            if key in ("", "file") or "." in name or name != channel.name:
                raise ValueError(f"{name!r} cannot name a channel. Use a short name without a full stop")
            if keys[key] > 1:
                raise ValueError(f"{keys[key]} channels are named {name!r}")
            if isinstance(channel.column, int) and channel.column < 1:
                raise ValueError(f"{name}'s column is {channel.column}, but positions count from 1")
            if channel.rate_hz is not None and not MIN_RATE_HZ <= channel.rate_hz <= MAX_RATE_HZ:
                raise ValueError(f"{name}'s rate_hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:g} Hz")


def load_settings(folder: Path) -> DatasetSettings:
    path = folder / SETTINGS_FILE
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise ToolwearError(f"It is over {MAX_SETTINGS_BYTES >> 10} KiB.")
        written = tomllib.loads(decode(data))
        return msgspec.convert(_normalised(written), DatasetSettings, strict=False)
    except OSError as error:
        remedy = (
            f"A data set is a folder with {SETTINGS_FILE} and cuts.csv; `toolwear dataset import` makes one"
        )
        raise ToolwearError(f"Cannot read {path}: {error.strerror}. {remedy}.") from None
    except msgspec.ValidationError as error:
        choices = f" Use one of {', '.join(MODALITIES)}." if "modality`" in str(error) else ""
        raise ToolwearError(f"{path} has an invalid setting: {error}.{choices}") from None
    except (ValueError, RecursionError) as error:
        raise ToolwearError(f"{path} is not TOML: {error}.") from None
    except ToolwearError as error:
        raise ToolwearError(f"{path}: {error}") from None


def _normalised(value: Any, key: str = "") -> Any:
    """Keys and fixed words in any case and spacing."""
    if isinstance(value, dict):
        return {snake_case(name): _normalised(entry, snake_case(name)) for name, entry in value.items()}
    if isinstance(value, list):
        return [_normalised(entry) for entry in value]
    return snake_case(value) if key in ("modality", "kind") and isinstance(value, str) else value
