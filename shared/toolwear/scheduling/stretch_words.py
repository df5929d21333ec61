"""How far a type's tools are stretched and why, in words."""

from toolwear.scheduling.stretching import Allowance, Stretch

_LEAST_SHOWN = 1.005  # less would read as 0% past the nominal life


def stretch_in_words(stretch: Stretch) -> str:
    """Empty while the type's tools keep to the nominal life, unless they have been brought back to it."""
    reach, nominal, failed = stretch.reach, _nominal(stretch), "because one has lately worn out or broken"
    if stretch.reach_min < _LEAST_SHOWN * stretch.nominal_min:
        is_back = stretch.risk and reach.has_failed and not reach.in_order
        return f"Tools of this type are kept to {nominal}, {failed}." if is_back else ""
    if reach.in_order:
        count = "one was" if reach.in_order == 1 else f"{reach.in_order} in a row were"
        why = f"because {count} found in good order"
    else:
        why = f"after a step back, {failed}" if reach.has_failed else "because one has lately cut that long"
    past = f"{_minutes(stretch.reach_min)}, {stretch.reach_min / stretch.nominal_min - 1:.0%} past {nominal}"
    return f"Tools of this type may now cut for up to {past}, {why}. {_risk(stretch)}"


def allowance_in_words(allowance: Allowance, cutting_min: float, next_chance_min: float) -> str:
    """For a change after so much more cutting. Empty where the nominal life has no bearing on it."""
    bears = cutting_min > allowance.to_nominal_min or next_chance_min > allowance.to_reach_min()
    said = [_how_far(allowance)] if bears else []
    asked = ["Please enter how it looks when it comes out."] if allowance.wants_verdict(cutting_min) else []
    return " ".join(said + asked)


def _how_far(allowance: Allowance) -> str:
    stretch, nominal = allowance.stretch, _nominal(allowance.stretch)
    if not stretch.risk:
        return f"Tools of this type are kept to {nominal}, as no risk is accepted beyond that."
    if not allowance.in_steps:
        return f"Its model may let it cut past {nominal}. {_risk(stretch)}"
    own_min = allowance.age_min + allowance.to_reach_min()
    if own_min > _LEAST_SHOWN * stretch.reach_min:
        found = f"because it was found in good order at {_minutes(allowance.good_min)}"
        return f"It may cut for up to {_minutes(own_min)}, past {nominal}, {found}. {_risk(stretch)}"
    waiting = f"Tools of this type are kept to {nominal} until one is found in good order near that age."
    return stretch_in_words(stretch) or waiting


def _risk(stretch: Stretch) -> str:
    return f"A change is planned sooner if the risk that it is late would pass {100 * stretch.risk:g}%."


def _nominal(stretch: Stretch) -> str:
    return f"the nominal {_minutes(stretch.nominal_min)}"


def _minutes(minutes: float) -> str:
    return f"{minutes:.0f} min" if minutes >= 20 else f"{round(minutes, 1):g} min"
