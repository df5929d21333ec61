"""The life counters in CuttingTool assets."""

from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolwear_services.gateway.controllers.life import LifeCounter, ToolCounters
from toolwear_services.gateway.controllers.mtconnect.device import Device
from toolwear_services.gateway.controllers.mtconnect.documents import text_of
from toolwear_services.gateway.links.numbers import number
from toolwear_services.gateway.timeline import tool_identifier


def tool_counters(assets: Element, device: Device, pot_is_tool: bool) -> dict[str, ToolCounters]:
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
        key: ToolCounters(tool if holders[tool] == 1 else "", _counters(own[key]))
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
