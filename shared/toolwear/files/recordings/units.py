"""The units that instruments write, and converting between those of one quantity."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from toolwear.core.errors import ToolwearError
from toolwear.signals.channels import Channel, ChannelSpec


@dataclass(frozen=True, slots=True)
class Unit:
    """A value times `size`, plus `zero`, is in the quantity's base unit."""

    quantity: str
    size: float = 1.0
    zero: float = 0.0


_GRAVITY = 9.80665
# Where letter case does not settle a spelling, the earlier one counts: `MV` is no megavolt.
_PREFIXES = {"": 1.0, "k kilo": 1e3, "m milli": 1e-3, "u micro mikro": 1e-6, "c": 1e-2, "n nano": 1e-9}
_PREFIXED = {
    "s sec secs second seconds sek sekunde sekunden seconde secondes secondi segundos": Unit("time"),
    "V volt volts": Unit("voltage"),
    "A amp amps ampere amperes": Unit("current"),
    "N newton newtons": Unit("force"),
    "Nm newtonmeter": Unit("torque"),
    "W watt watts": Unit("power"),
    "Pa pascal pascals": Unit("pressure"),
    "bar": Unit("pressure", 1e5),
    "m/s2 m/s/s m/sec2 ms-2": Unit("acceleration"),
    "m/s m/sec": Unit("speed"),
    "m": Unit("length"),
}
_PLAIN = {
    "Hz hertz S/s Sa/s sps samples/s samples/sec samples/second 1/s": Unit("rate"),
    "kHz kilohertz kS/s kSa/s ksps": Unit("rate", 1e3),
    "MHz megahertz MS/s MSa/s Msps": Unit("rate", 1e6),
    "GHz GS/s GSa/s Gsps": Unit("rate", 1e9),
    "min minute minutes minuten": Unit("time", 60),
    "g gn g's": Unit("acceleration", _GRAVITY),
    "mg": Unit("acceleration", _GRAVITY / 1000),
    "in/s2": Unit("acceleration", 0.0254),
    "in/s ips": Unit("speed", 0.0254),
    "daN": Unit("force", 10),
    "kgf kp": Unit("force", _GRAVITY),
    "lbf lb lbs": Unit("force", 4.4482216152605),
    "Ncm": Unit("torque", 1e-2),
    "Nmm": Unit("torque", 1e-3),
    "lbfft ftlbf ftlb": Unit("torque", 1.3558179483314),
    "lbfin inlbf inlb": Unit("torque", 0.11298482902762),
    "MPa": Unit("pressure", 1e6),
    "psi": Unit("pressure", 6894.757293168),
    "C degC gradC celsius": Unit("temperature"),
    "K kelvin": Unit("temperature", 1, -273.15),
    "F degF fahrenheit": Unit("temperature", 5 / 9, -160 / 9),
}
_UNITS = {
    prefix + name: replace(unit, size=unit.size * size)
    for names, unit in _PREFIXED.items()
    for prefixes, size in _PREFIXES.items()
    for prefix in prefixes.split(" ")
    for name in names.split()
} | {name: unit for names, unit in _PLAIN.items() for name in names.split()}
_ANY_CASE = {name.casefold(): unit for name, unit in reversed(_UNITS.items())}
_DECORATION = re.compile(r"[\s\[\]().·⋅*^°_]|(?<=\D)-(?=\D)")


def unit_named(text: str) -> Unit | None:
    """`(mV)`, `Newtons`, `m/s²` or `N·m`. None where it is not known."""
    plain = unicodedata.normalize("NFKC", text.replace("º", "")).replace("\N{GREEK SMALL LETTER MU}", "u")
    name = _DECORATION.sub("", plain)
    return _UNITS.get(name) or _ANY_CASE.get(name.casefold())


def size_of(text: str, quantity: str) -> float | None:
    """In seconds for a time, and in hertz for a rate. None for a unit of anything else."""
    unit = unit_named(text)
    return unit.size if unit and unit.quantity == quantity else None


def differ(one: str | None, other: str | None) -> bool:
    """Whether both units are known, and are not the same."""
    first, second = unit_named(one or ""), unit_named(other or "")
    return bool(first and second and first != second)


def is_convertible(one: str | None, other: str | None) -> bool:
    """False where the units are known to be of two quantities."""
    return len({unit.quantity for text in (one, other) if (unit := unit_named(text or ""))}) < 2


def without_units(specs: Iterable[ChannelSpec]) -> tuple[ChannelSpec, ...]:
    """For reading samples as they are stored."""
    return tuple(msgspec.structs.replace(spec, unit=None) for spec in specs)


def converted(channel: Channel, unit: str | None, wanted: str | None) -> Channel:
    """From `unit` to `wanted`. Unchanged unless both are known."""
    given, goal = unit_named(unit or ""), unit_named(wanted or "")
    if not (given and goal) or given == goal:
        return channel
    if given.quantity != goal.quantity:
        raise ToolwearError(
            f"{channel.name} is in {unit}, which cannot be converted to {wanted}. "
            f"Record it in {wanted}, or correct the channel's `unit`."
        )
    scaled = replace(channel, scale=channel.scale * given.size / goal.size)
    if given.zero == goal.zero:
        return scaled
    return replace(
        channel, samples=scaled.values() + np.float32((given.zero - goal.zero) / goal.size), scale=1.0
    )
