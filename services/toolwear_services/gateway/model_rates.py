"""The sample rates at which a machine's models need its features."""

import logging

import msgspec

from toolwear.core.errors import ToolwearError
from toolwear.messages.codec import MAX_MODEL_RATES
from toolwear.plant.file import Plant
from toolwear.plant.machines import Machine
from toolwear_services.gateway.state import load_state, machine_folder, save_state

log = logging.getLogger(__name__)

ModelRates = list[dict[str, float]]  # for each model, by channel


class _KnownRates(msgspec.Struct):
    version: int = 1
    rates_hz: ModelRates = []


def model_rates_hz(plant: Plant, machine: Machine) -> ModelRates | None:
    """Of the models that the plant file names or has named, as a life keeps its model. None: unknown."""
    from toolwear.models.bundle import load_bundle  # most gateways send samples, and need no model

    try:
        named = [load_bundle(path).card.trained_rates_hz for path in machine.models]
    except ToolwearError as error:
        log.warning("%s: samples are sent, since its models' rates are unknown. %s", machine.name, error)
        return None
    path = machine_folder(plant, machine.name) / "model-rates.json"
    earlier = [each for each in load_state(path, _KnownRates).rates_hz if each not in named]
    rates_hz = [each for each in (*named, *earlier) if each][:MAX_MODEL_RATES]
    save_state(path, _KnownRates(rates_hz=rates_hz))
    return rates_hz
