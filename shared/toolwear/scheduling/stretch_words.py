"""How far a type's tools are stretched and why, in words."""

from toolwear.scheduling.stretching import Allowance, Stretch

ASK_FOR_VERDICT = "Please enter how it looks when it comes out."
_LEAST_SHOWN = 1.005  # of the nominal life


def stretch_in_words(stretch: Stretch) -> str:
    """Empty while the type's tools keep to the nominal life, unless they have been brought back to it."""
    reach, nominal = stretch.reach, _minutes(stretch.nominal_min)
    if stretch.reach_min < _LEAST_SHOWN * stretch.nominal_min:
        is_back = stretch.risk and reach.has_failed and not reach.in_order
        why = "because one has lately worn out or broken"
        return f"Tools of this type are kept to the nominal {nominal}, {why}." if is_back else ""
    if reach.in_order:
        count = "one was" if reach.in_order == 1 else f"{reach.in_order} in a row were"
        why = f"because {count} found in good order"
    elif reach.has_failed:
        why = "which is a step back, because one has lately worn out or broken"
    else:
        why = "because one has lately cut that long"
    past = f"{stretch.reach_min / stretch.nominal_min - 1:.0%} past the nominal {nominal}"
    return f"Tools of this type may now cut for up to {_minutes(stretch.reach_min)}, {past}, {why}. {_risk(stretch)}"


def allowance_in_words(allowance: Allowance, cutting_min: float, next_chance_min: float) -> str:
    """For a change after so much more cutting. Empty where the nominal life has no bearing on it."""
    stretch, nominal = allowance.stretch, _minutes(allowance.stretch.nominal_min)
    if next_chance_min <= allowance.to_nominal_min:
        return ""
    if not stretch.risk:
        return (
            f"Tools of this type are not planned past the nominal {nominal}, as no risk is accepted for that."
        )
    is_held = next_chance_min > allowance.to_reach_min()
    if cutting_min <= allowance.to_nominal_min and not is_held:
        return ""
    if not allowance.in_steps:
        return f"Its model lets it cut past the nominal {nominal}. {_risk(stretch)}"
    own_min = allowance.age_min + allowance.to_reach_min()
    if own_min > _LEAST_SHOWN * stretch.reach_min:
        found = f"because it was found in good order at {_minutes(allowance.good_min)}"
        said = (
            f"It may cut for up to {_minutes(own_min)}, past the nominal {nominal}, {found}. {_risk(stretch)}"
        )
    else:
        said = stretch_in_words(stretch) or (
            f"Tools of this type are kept to the nominal {nominal} until one is found in good order near that age."
        )
    return f"{said} {ASK_FOR_VERDICT}"


def _risk(stretch: Stretch) -> str:
    return f"A change is planned sooner if the risk of its being late would pass {100 * stretch.risk:g}%."


def _minutes(minutes: float) -> str:
    return f"{minutes:.0f} min" if minutes >= 20 else f"{round(minutes, 1):g} min"
