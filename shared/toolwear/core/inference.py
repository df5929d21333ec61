"""What a network makes of a window."""

import msgspec

from toolwear.core.vocabulary import CHIP_FORMS, WEAR_CLASSES, ChipForm, WearClass


class Inference(msgspec.Struct, frozen=True, omit_defaults=True):
    """A head that had no labels gives None."""

    wear_um: float | None = None
    class_probabilities: tuple[float, ...] | None = None  # in the order of WEAR_CLASSES
    chip_probabilities: tuple[float, ...] | None = None  # in the order of CHIP_FORMS
    flags: tuple[str, ...] = ()

    @property
    def wear_class(self) -> WearClass | None:
        shares = self.class_probabilities
        return WEAR_CLASSES[shares.index(max(shares))] if shares else None

    @property
    def chip(self) -> ChipForm | None:
        shares = self.chip_probabilities
        return CHIP_FORMS[shares.index(max(shares))] if shares else None
