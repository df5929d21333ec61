"""What a verdict by eye says about the share of its life that a tool has used."""

import math

from toolwear.core.vocabulary import Verdict

NEAR_END_SHARE = 0.75
SHARES_USED: dict[Verdict, tuple[float, float]] = {
    "good": (0.0, NEAR_END_SHARE),
    "near_end": (NEAR_END_SHARE, 1.0),
    "spent": (1.0, math.inf),
}
VERDICT_SD = 0.1  # of the logarithm of the share at which a person draws each line
VERDICT_WRONG = 0.01  # the chance of a slip of the hand, or of a look at the wrong tool
