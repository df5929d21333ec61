"""Whether a gateway that sends features in place of samples sends those that a model needs."""

from dataclasses import dataclass

from toolwear.features.extract import give_same_features
from toolwear.models.bundle import Bundle
from toolwear.store.stream import MachineStatus

_REMEDY = (
    "On its gateway, name the model's file in the machine's `models` or set send = \"waveforms\", "
    "and restart it. A model that `toolwear retrain --machine` makes needs neither."
)


@dataclass(frozen=True, slots=True)
class RateMismatch:
    is_certain: bool
    text: str  # whole sentences, with the remedy


def rate_mismatch(bundle: Bundle, status: MachineStatus | None) -> RateMismatch | None:
    """By what the machine's gateways last reported. Their plant files may differ from this one."""
    trained_hz = bundle.card.trained_rates_hz
    if not (trained_hz and status and status.health):
        return None
    needed = ", ".join(f"{name} at {rate_hz:,g} Hz" for name, rate_hz in trained_hz.items())
    for sent in sorted(status.health.feature_rates, key=lambda one: not one.own_hz):
        if not sent.own_hz and trained_hz not in sent.models_hz:
            cause = (
                f"{status.machine} sends features, and has not sampled a cut yet. Unless it has {needed}, "
                "the model will get few of its windows."
            )
            return RateMismatch(False, f"{cause} {_REMEDY}")
        if not any(give_same_features(trained_hz, one, sent.own_hz) for one in ({}, *sent.models_hz)):
            cause = (
                f"{status.machine} sends features at other sample rates than the model's ({needed}), "
                "so the model gets few of its windows."
            )
            return RateMismatch(True, f"{cause} {_REMEDY}")
    return None
