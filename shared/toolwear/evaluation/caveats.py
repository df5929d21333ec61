"""What a reader must know before trusting an evaluation's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from toolwear.core.vocabulary import ClassLimits
from toolwear.evaluation.results import Evaluation, Leakage, Wear
from toolwear.life.following import FeatureRow

_FEW_TOOLS = 30
_LEAST_TOOLS_TO_RESAMPLE = 5
_LEAST_COVERAGE = 0.8


def caveats_of(found: Evaluation, rows: Sequence[FeatureRow], limits: ClassLimits) -> Iterator[str]:
    if found.simulated:
        yield "The data are simulated. These figures say nothing about a real machine."
    if found.wear:
        yield from _wear_caveats(found.wear)
    yield from single_tool_classes(rows)
    yield _leakage_verdict(found.leakage)
    if found.wear_class and not all(row.wear_class or row.wear_um is None for row in rows):
        yield (
            f"Wear classes come from the measured wear: moderate from {limits.moderate_um:.0f} um, "
            f"worn from {limits.worn_um:.0f} um."
        )
    if flags := Counter(flag for row in found.rows for flag in row.flags):
        listed = ", ".join(f"{count} {flag}" for flag, count in flags.most_common())
        yield f"Flagged rows are scored like the rest: {listed}, of {len(rows)}."
    if found.tools < _FEW_TOOLS:
        yield f"With {found.tools} tools, these are development scores: the next tool may be quite different."


def _wear_caveats(wear: Wear) -> Iterator[str]:
    if gain := wear.sensor_gain:
        span = f"95% interval {gain.low_um:.0f} to {gain.high_um:.0f}"
        better = sum(tool.model_rmse_um < tool.counter_rmse_um for tool in gain.tools)
        verdict = "The sensors earn their place" if gain.low_um > 0 else "The sensors show no sure gain"
        if len(gain.tools) < _LEAST_TOOLS_TO_RESAMPLE:
            verdict = "These are too few tools to judge the sensors by"
        yield (
            f"{verdict}: the RMSE is {abs(gain.gain_um):.0f} um {'lower' if gain.gain_um >= 0 else 'higher'} "
            f"than the counter's ({span} um of gain), and lower on {better} of {len(gain.tools)} tools."
        )
    simple = wear.baselines_without_sensors | wear.baselines_with_sensors
    if better_ones := [name for name, score in simple.items() if score.rmse_um < wear.model.rmse_um]:
        yield f"Simpler models have a lower RMSE here: {', '.join(better_ones).replace('_', ' ')}."
    if wear.network_only and wear.counter_only and wear.network_only.rmse_um >= wear.counter_only.rmse_um:
        yield "On its own, the network does no better than cutting time alone."
    if wear.model.coverage is not None and wear.model.coverage < _LEAST_COVERAGE:
        yield f"The 90% intervals are too narrow: they hold {wear.model.coverage:.0%} of the measurements."


def single_tool_classes(rows: Sequence[FeatureRow]) -> Iterator[str]:
    tools = defaultdict(set)
    for cut in (row for row in rows):
        for label in {cut.wear_class, cut.chip} - {None, "idle"}:
            tools[str(label)].add(cut.tool)
    if single := sorted(label for label, owners in tools.items() if len(owners) == 1):
        yield (
            f"Only one tool stands for each of these classes: {', '.join(single)}. No split can test them on "
            "a new tool: a model may tell the tools apart, and not their wear. Holding such a tool out takes "
            "its class out of training, and any other split keeps the same tool on both sides."
        )


def _leakage_verdict(leakage: Leakage | None) -> str:
    if leakage is None:
        return "No leakage control: too few recordings hold a pause beside labelled cutting."
    direction = -1 if leakage.measure == "rmse_um" else 1
    cutting, pauses = (
        direction * (one - leakage.by_chance) for one in (leakage.from_cutting, leakage.from_pauses)
    )
    if pauses > 0.1 * leakage.by_chance and pauses > cutting / 2:
        return (
            "Leakage: the pauses, in which nothing is cut, tell much of the label. "
            "A model may have learnt the recording sessions, and not the tool."
        )
    return "The leakage control is clear: the pauses tell little of the label, beside chance or the cutting."
