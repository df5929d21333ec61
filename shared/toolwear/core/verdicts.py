"""Verdicts as people read and type them."""

import re

from toolwear.core.vocabulary import Verdict

VERDICT_IN_WORDS: dict[Verdict, str] = {"good": "good", "near_end": "near its end", "spent": "spent"}
VERDICT_MEANINGS: dict[Verdict, str] = {
    "good": "It shows no clear wear, and would do at least another quarter of a life.",
    "near_end": "It shows clear wear, but it still cuts properly.",
    "spent": "You would not put it back.",
}
_SPELLINGS: dict[str, Verdict] = {
    **{words.replace(" ", ""): verdict for verdict, words in VERDICT_IN_WORDS.items()},
    **dict.fromkeys(("nearend", "neartheend"), "near_end"),
}


def typed_verdict(typed: object) -> Verdict:
    """Whatever its letter case, spaces and punctuation. Raises ValueError."""
    if verdict := _SPELLINGS.get(re.sub(r"[\s_.'\u2010-\u2019-]", "", str(typed).casefold())):
        return verdict
    raise ValueError('a verdict is "good", "near its end" or "spent"')
