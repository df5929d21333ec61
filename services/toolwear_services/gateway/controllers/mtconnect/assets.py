"""The life counters in CuttingTool assets."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from xml.etree.ElementTree import Element

from toolwear_services.gateway.controllers.life import LifeCounter, ToolCounters
from toolwear_services.gateway.controllers.mtconnect.device import Device
from toolwear_services.gateway.controllers.mtconnect.documents import Observation, seconds, text_of
from toolwear_services.gateway.links.numbers import number
from toolwear_services.gateway.timeline import tool_identifier


class AssetChanges:
    """When each asset first changed since the assets were last read, on the gateway's clock."""

    def __init__(self) -> None:
        self._first_s: dict[str, float] | None = None  # None if a change may have been missed
        self._latest = ""

    def add(self, changes: Iterable[Observation], skew_s: float) -> None:
        for change in changes:
            if self._first_s is not None:
                if change.value != self._latest:  # older agents leave out a change that repeats the latest
                    self._first_s.setdefault(self._latest, -math.inf)
                self._first_s.setdefault(change.value, (change.time_s or -math.inf) + skew_s)
            self._latest = change.value

    def note_gap(self) -> None:
        self._first_s = None

    def take(self) -> dict[str, float]:
        first_s, self._first_s = self._first_s, {}
        return first_s or {}


def tool_counters(
    assets: Element,
    device: Device,
    pot_is_tool: bool,
    first_changes_s: Mapping[str, float] | None = None,
    skew_s: float = 0.0,
) -> dict[str, ToolCounters]:
    """By asset id. `tool` is blank where an asset has no number, or shares it with a sister tool."""
    own = {
        asset.get("assetId", ""): asset
        for asset in assets.iter("CuttingTool")
        if asset.get("removed", "").lower() not in ("true", "1")
        and asset.get("deviceUuid", device.uuid if device.is_alone else None) == device.uuid
    }
    tools = {key: tool_identifier(_tool(asset, device, pot_is_tool)) for key, asset in own.items()}
    holders = Counter(tools.values())
    return {
        key: ToolCounters(
            tool if holders[tool] == 1 else "",
            _counters(own[key]),
            (written_s := seconds(own[key].get("timestamp", ""))) and written_s + skew_s,
            (first_changes_s or {}).get(key),
        )
        for key, tool in tools.items()
    }


def _tool(asset: Element, device: Device, pot_is_tool: bool) -> str:
    if device.tool_is_asset_id:
        return asset.get("assetId", "")
    path = "Location[@type='POT']" if pot_is_tool else "ProgramToolNumber"
    return text_of(asset.find(f"CuttingToolLifeCycle/{path}"))


def _counters(asset: Element) -> dict[str, LifeCounter]:
    counters = dict(_counters_in(asset, "ToolLife"))
    # Of a tool with several inserts, the most worn one counts: turning one does not make the tool new.
    by_wear = sorted(
        _counters_in(asset, "ItemLife"), key=lambda e: -e[1].value if e[1].counts_down else e[1].value
    )
    counters = dict(by_wear) | counters
    status = {text_of(each) for each in asset.findall("CuttingToolLifeCycle/CutterStatus/Status")}
    if not counters and status & {"NEW", "USED"}:
        return {"status": LifeCounter(float("USED" in status))}
    return counters


def _counters_in(asset: Element, tag: str) -> Iterator[tuple[str, LifeCounter]]:
    for life in asset.iter(tag):
        kind, value = life.get("type", ""), number(text_of(life))
        # Without a limit, WEAR is a length offset that operators change at will.
        is_life = kind in ("MINUTES", "PART_COUNT") or (kind == "WEAR" and number(life.get("limit")))
        if is_life and value is not None:
            yield (
                kind,
                LifeCounter(value, life.get("countDirection") == "DOWN", number(life.get("initial")) or 0.0),
            )
