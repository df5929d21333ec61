"""What a reader must know before trusting an evaluation's figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from toolwear.core.vocabulary import ClassLimits
from toolwear.evaluation.results import Evaluation, Leakage, Life, Wear
from toolwear.life.following import FeatureRow

_FEW_TOOLS = 30
_LEAST_TOOLS_TO_RESAMPLE = 5
_LEAST_COVERAGE = 0.8


def caveats_of(found: Evaluation, rows: Sequence[FeatureRow], limits: ClassLimits) -> Iterator[str]:
    if found.simulated:
        yield "The data are simulated. These figures do not apply to a real machine."
    if found.wear:
        yield from _wear_caveats(found.wear)
    if found.rows_without_estimate:
        measured = sum(row.wear_um is not None for row in rows)
        yield (
            f"The model gives no micrometres for {found.rows_without_estimate} of the {measured} measured "
            "rows. They are in no model's wear figures."
        )
    if found.remaining_life:
        yield from _life_caveats(found.remaining_life)
    yield from single_tool_classes(rows)
    yield _leakage_note(found.leakage)
    if found.wear_class and not all(row.wear_class or row.wear_um is None for row in rows):
        yield (
            f"Wear classes come from the measured wear: moderate from {limits.moderate_um:.0f} um, "
            f"worn from {limits.worn_um:.0f} um."
        )
    if flags := Counter(flag for row in found.rows for flag in row.flags):
        listed = ", ".join(f"{count} {flag}" for flag, count in flags.most_common())
        yield f"Flagged rows are scored like the rest: {listed}, of {len(rows)}."
    if not (found.wear or found.remaining_life or found.wear_class or found.chip):
        yield "Nothing could be scored. That needs measured wear, or tools that were used until worn out."
    elif found.tools < _FEW_TOOLS:
        yield f"These figures come from only {found.tools} tools. The next tool may behave quite differently."


def _wear_caveats(wear: Wear) -> Iterator[str]:
    if gain := wear.sensor_gain:
        span = f"95% interval {gain.low_um:.0f} to {gain.high_um:.0f}"
        better = sum(tool.model_rmse_um < tool.counter_rmse_um for tool in gain.tools)
        conclusion = (
            "The sensors improve the estimate" if gain.low_um > 0 else "The sensors give no clear improvement"
        )
        if len(gain.tools) < _LEAST_TOOLS_TO_RESAMPLE:
            conclusion = "There are too few tools to judge the sensors"
        direction = "lower" if gain.gain_um >= 0 else "higher"
        yield (
            f"{conclusion}: the RMSE is {abs(gain.gain_um):.0f} um {direction} "
            f"than the counter's (gain: {span} um), and lower on {better} of {len(gain.tools)} tools."
        )
    simple = wear.baselines_without_sensors | wear.baselines_with_sensors
    if better_ones := [name for name, score in simple.items() if score.rmse_um < wear.model.rmse_um]:
        yield f"Simpler models have a lower RMSE here: {', '.join(better_ones).replace('_', ' ')}."
    if wear.network_only and wear.counter_only and wear.network_only.rmse_um >= wear.counter_only.rmse_um:
        yield "On its own, the network does no better than cutting time alone."
    if wear.model.coverage is not None and wear.model.coverage < _LEAST_COVERAGE:
        yield f"The 90% intervals are too narrow: they contain {wear.model.coverage:.0%} of measurements."


def _life_caveats(life: Life) -> Iterator[str]:
    if life.counter.error < life.model.error:
        yield "A counter forecasts the remaining life better than the model does."
    if life.model.coverage < _LEAST_COVERAGE:
        yield f"The remaining life's 90% intervals are too narrow: {life.model.coverage:.0%} contain it."
    if life.left_out:
        names = ", ".join(life.left_out)
        yield f"These tools' true lives are not known, so their remaining life is not scored: {names}."


def single_tool_classes(rows: Sequence[FeatureRow]) -> Iterator[str]:
    tools = defaultdict(set)
    for row in rows:
        for label in {row.wear_class, row.chip} - {None, "idle"}:
            tools[str(label)].add(row.tool)
    if single := sorted(label for label, owners in tools.items() if len(owners) == 1):
        yield (
            f"Each of these classes comes from only one tool: {', '.join(single)}. No split can test them on "
            "a new tool: a model may recognise the tool instead of its wear. Holding such a tool out takes "
            "its class out of training, and any other split keeps the same tool on both sides."
        )


def _leakage_note(leakage: Leakage | None) -> str:
    if leakage is None:
        return "Leakage was not checked, because too few recordings have a pause next to labelled cutting."
    direction = -1 if leakage.measure == "rmse_um" else 1
    cutting, pauses = (
        direction * (one - leakage.by_chance) for one in (leakage.from_cutting, leakage.from_pauses)
    )
    if pauses > 0.1 * leakage.by_chance and pauses > cutting / 2:
        return (
            "Leakage: much of the label can be predicted from the pauses, in which nothing is cut. "
            "A model may have learnt to recognise the recording sessions instead of the wear."
        )
    return "No leakage was found: the pauses, in which nothing is cut, predict little of the label."
