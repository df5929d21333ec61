"""Accuracy of the sound networks: on degraded simulated sound, and on real sound of cutting concrete.

    python benchmarks/sound.py simulated NOISE_FOLDER
    python benchmarks/sound.py concrete PICK_SOUND_SET MILLING_SOUND_FOLDER

The paper's network needs a GPU. `--model compact-cnn` alone takes a few minutes on one core.
"""

import multiprocessing
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np
import soundfile
import soxr

from toolwear.core.vocabulary import UNFAMILIAR, WEAR_CLASSES, Conditions
from toolwear.datasets.dataset import ChannelSpec, Dataset, load_dataset
from toolwear.datasets.recordings import read_row_channels
from toolwear.features.mfcc import RATE_HZ, mel_power
from toolwear.features.records import Features
from toolwear.features.sound import sound_features
from toolwear.life.following import FeatureRow
from toolwear.models.bundle import Bundle
from toolwear.models.network import Network
from toolwear.models.sound import SoundGraph, SoundSettings
from toolwear.models.sound_inputs import clip_of
from toolwear.signals.channels import Channel
from toolwear.signals.windows import split_into_windows
from toolwear.simulation.trials import LabelledRecording, WearTrial
from toolwear.training.fit import train_on
from toolwear.training.networks import NETWORKS, network_for
from toolwear.training.options import TrainOptions
from toolwear.training.rows import rows_of, tools_of
from toolwear.training.sound_quantisation import quantised

KINDS = tuple(entry.name for entry in NETWORKS if entry.stream == "sound")
SIMULATED = Dataset("simulated", Path(), None, True, (ChannelSpec("microphone", "sound"),), ())
HELD_OUT = "Held-out tools, 10 s"
TRAINING_SEED = 1

models = click.option("--model", "kinds", type=click.Choice(KINDS), multiple=True, default=KINDS)
workers = click.option("--workers", default=1)
folder = click.Path(exists=True, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


def in_parallel(jobs: Sequence[Callable[[], Any]], count: int) -> list[Any]:
    """Forked, so that the workers share the features."""
    global _jobs
    _jobs = jobs
    with multiprocessing.get_context("fork").Pool(count) as pool:
        return pool.map(_run, range(len(jobs)), chunksize=1)


def _run(place: int) -> Any:
    return _jobs[place]()


def fit(dataset: Dataset, rows: Sequence[FeatureRow], kind: str, seed: int) -> Bundle:
    return train_on(dataset, rows, TrainOptions(model=kind, seed=seed, progress=False))


def score(bundle: Bundle, rows: Sequence[FeatureRow]) -> np.ndarray:
    """Each clip's class, whether it is inferred correctly, the confidence, and whether it is unfamiliar."""
    inferences = bundle.infer([row.features[0] for row in rows])
    return np.array(
        [
            (
                WEAR_CLASSES.index(row.wear_class),
                inference.wear_class == row.wear_class,
                max(inference.class_probabilities or (0,)),
                UNFAMILIAR in inference.flags,
            )
            for row, inference in zip(rows, inferences, strict=True)
        ]
    ).reshape(-1, 4)


def calibration_error(scores: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten equal ranges of confidence."""
    ranges = np.minimum(scores[:, 2] * 10, 9).astype(int)
    return float(np.abs(np.bincount(ranges, scores[:, 1] - scores[:, 2])).sum() / len(scores))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(cells), "|")


def recordings_in(path: Path) -> Iterator[tuple[Path, np.ndarray, int]]:
    for file in sorted(path.rglob("*")):
        if file.suffix in (".flac", ".ogg", ".wav"):
            samples, rate_hz = soundfile.read(file, dtype="float32", always_2d=True)
            yield file, samples[:, 0], rate_hz


@cache
def noises_in(path: Path) -> list[np.ndarray]:
    return [soxr.resample(samples, rate_hz, RATE_HZ) for _, samples, rate_hz in recordings_in(path)]


def degraded(
    take: LabelledRecording, noises: list[np.ndarray], rng: np.random.Generator
) -> dict[str, Features]:
    row, (channel,) = take
    clean = channel.values()
    noise = noises[rng.integers(len(noises))]
    noise = np.resize(np.roll(noise, rng.integers(len(noise))), len(clean))
    noise = (noise - noise.mean()) * clean.std() / noise.std()

    def features_of(samples: np.ndarray, conditions: Conditions = row.conditions) -> Features:
        return sound_features([Channel("microphone", "sound", RATE_HZ, samples)], conditions)

    return {
        HELD_OUT: features_of(clean),
        "5 s": features_of(clean[: 5 * RATE_HZ]),
        "2 s": features_of(clean[: 2 * RATE_HZ]),
        "Gain 20 dB up or down": features_of(clean * np.float32(rng.choice([0.1, 10]))),
        "Noise at 10 dB": features_of(clean + noise * np.float32(10**-0.5)),
        "Noise at 0 dB": features_of(clean + noise),
        "Speed, teeth and feed not known": features_of(clean, Conditions()),
    }


def tool_rows(number: int, seed: int, noise: Path | None) -> dict[str, list[FeatureRow]]:
    """A simulated tool's clips under each degradation; without noise to mix in, only as recorded."""
    rng, rows = np.random.default_rng([seed, number, 0]), defaultdict(list)
    for take in WearTrial(number, seed).recordings("sound"):
        row, channels = take
        if noise:
            variants = degraded(take, noises_in(noise), rng)
        else:
            variants = {HELD_OUT: sound_features(channels, row.conditions)}
        for name, features in variants.items():
            rows[name].append(FeatureRow.of(row, (features,)))
    return rows


def simulated_rows(tools: int, seed: int, noise: Path | None, count: int) -> dict[str, list[FeatureRow]]:
    parts = in_parallel([partial(tool_rows, number, seed, noise) for number in range(tools)], count)
    return {name: [row for part in parts for row in part[name]] for name in parts[0]}


def run_study(
    kind: str,
    training: list[FeatureRow],
    tests: dict[str, list[FeatureRow]],
    held_out_rpm: Sequence[float],
    seed: int,
) -> dict[tuple[str, str], np.ndarray]:
    """Trains without some speeds. Tests on other tools: at those speeds, and degraded at the rest."""

    def at_speeds(rows: list[FeatureRow], held_out: bool) -> list[FeatureRow]:
        return [row for row in rows if (row.conditions.spindle_rpm in held_out_rpm) == held_out]

    bundle = fit(SIMULATED, at_speeds(training, False), kind, seed)
    if network_for("sound", kind).design().quantise:
        agreement = agreement_of(bundle.networks["sound"], at_speeds(training, False), tests[HELD_OUT])
        print(f"Without {held_out_rpm} rpm: {agreement}", flush=True)
    parts = {name: at_speeds(rows, False) for name, rows in tests.items()}
    parts["Speeds not in training"] = at_speeds(tests[HELD_OUT], True)
    return {(name, kind): score(bundle, rows) for name, rows in parts.items()}


def agreement_of(network: Network, training: Sequence[FeatureRow], test: Sequence[FeatureRow]) -> str:
    """The agreement test's result. A network left in float is quantised here, and run on the test tools."""
    settings = msgspec.json.decode(network.settings, type=SoundSettings)
    agreement = "too few windows" if settings.agreement is None else f"{settings.agreement:.2%}"
    if settings.quantised:
        return f"8-bit; validation agreement {agreement}"
    training_clips, clips = (
        [clip_of(row.features[0], "microphone") for row in rows] for rows in (training, test)
    )
    graphs = (network.graph, quantised(network.graph, settings.conditions, training_clips))
    exact, small = (SoundGraph(graph, settings.conditions).logits(clips).argmax(axis=1) for graph in graphs)
    on_test = f"8 bits agree on {(exact == small).sum()} of {len(clips)} test clips"
    return f"float; validation agreement {agreement}; {on_test}"


def oracle_errors(rows: Sequence[FeatureRow], seed: int) -> float:
    """Of an oracle that measures the flanks' rubbing exactly, with the best limits for these very clips.

    Tools differ in friction and in how evenly their flutes wear, so equal rubbing is not equal wear.
    """
    tools = {name: WearTrial(number, seed)._tool for number, name in enumerate(tools_of(rows))}
    cutting = [row for row in rows if row.wear_class != "idle"]
    rubbing = np.array(
        [c.wear_um * tools[c.tool].friction * tools[c.tool].flute_shares.mean() for c in cutting]
    )
    ranks = np.array([WEAR_CLASSES.index(row.wear_class) for row in cutting])
    misses = (((rubbing >= rubbing[:, None]) != (ranks >= rank)).sum(axis=1).min() for rank in (2, 3))
    return sum(misses) / len(rows)


@main.command()
@click.argument("noise", type=folder)
@click.option("--tools", default=60, help="To train on, less those at held-out speeds.")
@click.option("--test-tools", default=60)
@click.option("--test-seed", default=2, help="The recipe was chosen with 3.")
@click.option(
    "--held-out-rpm",
    multiple=True,
    default=("3600,5400", "1200,1800", "2400"),
    help="Speeds in rpm to leave out of one training. The trainings' results are pooled.",
)
@models
@workers
def simulated(
    noise: Path,
    tools: int,
    test_tools: int,
    test_seed: int,
    held_out_rpm: Sequence[str],
    kinds: Sequence[str],
    workers: int,
) -> None:
    training = simulated_rows(tools, TRAINING_SEED, None, workers)[HELD_OUT]
    tests = simulated_rows(test_tools, test_seed, noise, workers)
    jobs = [
        partial(run_study, kind, training, tests, [float(rpm) for rpm in speeds.split(",")], seed)
        for seed, speeds in enumerate(held_out_rpm)
        for kind in kinds
    ]
    pooled: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for result in in_parallel(jobs, workers):
        for (name, kind), scores in result.items():
            pooled[name][kind].append(scores)
    table = []
    for name, by_kind in pooled.items():
        scores = [np.concatenate(by_kind[kind]) for kind in kinds]
        errors = [1 - one[:, 1].mean() for one in scores]
        cells = [f"{error:.1%}" for error in errors] + [f"{errors[0] / errors[-1]:.2f}"]
        calibration = " / ".join(f"{calibration_error(one):.3f}" for one in scores)
        table.append([name, str(len(scores[0])), *cells, calibration, f"{scores[0][:, 3].mean():.1%}"])
    print_table(
        ["Test", "Inferences", *(f"Errors, {k}" for k in kinds), "Ratio", "Calibration error", "Unfamiliar"],
        table,
    )
    print(f"Errors of an oracle: {oracle_errors(tests[HELD_OUT], test_seed):.1%}")


def concrete_clips(dataset: Dataset, cutting: bool) -> list[tuple[FeatureRow, Channel]]:
    """Clips of 1 s with the class of their tool: from the cuts, or from before them."""
    class_of = {row.tool: row.wear_class for row in dataset.rows if row.wear_class != "idle"}
    clips = []
    for row in dataset.rows:
        if (row.wear_class != "idle") == cutting:
            (channel,) = read_row_channels(dataset, row)
            for start_s in range(int(channel.duration_s)):
                clip = channel.between(start_s, start_s + 1)
                features = sound_features([clip], Conditions())
                clips.append((FeatureRow.of(replace(row, wear_class=class_of[row.tool]), (features,)), clip))
    return clips


def linear_scores(training: Sequence[Any], test: Sequence[Any]) -> np.ndarray:
    """Logistic regression on the mean and spread of 28 log-mel bands."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def table(clips: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        mels = np.array([mel_power(soxr.resample(clip.values(), clip.rate_hz, RATE_HZ)) for _, clip in clips])
        levels = np.log(mels[:, :112].reshape(len(clips), 28, 4, -1).mean(axis=2) + 1e-10)
        labels = np.array([WEAR_CLASSES.index(row.wear_class) for row, _ in clips])
        return np.hstack([levels.mean(axis=2), levels.std(axis=2)]), labels

    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=2000))
    inputs, labels = table(test)
    return np.column_stack([labels, model.fit(*table(training)).predict(inputs) == labels])


def held_out_accuracy(dataset: Dataset, clips: Sequence[Any], kind: str, seed: int) -> float:
    """Balanced over the classes, with each group held out in turn."""
    parts = []
    for group in sorted({row.group for row, _ in clips}):
        training, test = (
            [c for c in clips if (c[0].group == group) == held_out] for held_out in (False, True)
        )
        if kind == "linear":
            parts.append(linear_scores(training, test))
        else:
            parts.append(
                score(fit(dataset, [row for row, _ in training], kind, seed), [row for row, _ in test])
            )
    scores = np.concatenate(parts)
    return float(np.mean([scores[scores[:, 0] == label, 1].mean() for label in set(scores[:, 0])]))


def unfamiliar_counts(dataset: Dataset, milling: Path) -> list[list[str]]:
    """Novelty is judged on the features, so it is the same for every network."""

    def counted(name: str, bundle: Bundle, windows: Sequence[Features]) -> list[str]:
        return [name, str(len(windows)), str(sum(UNFAMILIAR in one.flags for one in bundle.infer(windows)))]

    rows = rows_of(dataset, progress=False)
    held_out = sorted({row.file for row in rows})[::4]
    bundle = fit(dataset, [row for row in rows if row.file not in held_out], network_for("sound").name, 0)
    own = [window for row in rows if row.file in held_out for window in row.features]
    table = [counted("Concrete, recordings held out", bundle, own)]
    windows = defaultdict(list)
    for file, samples, rate_hz in recordings_in(milling):
        for part in split_into_windows([[Channel("microphone", "sound", rate_hz, samples)]]):
            windows[file.parent.name].append(sound_features(part.channels, Conditions()))
    return table + [counted(f"Milling, {name}", bundle, some) for name, some in windows.items()]


@main.command()
@click.argument("pick_sound", type=folder)
@click.argument("milling_sound", type=folder)
@models
@click.option("--seeds", default=3, help="Trainings to average over.")
@workers
def concrete(pick_sound: Path, milling_sound: Path, kinds: Sequence[str], seeds: int, workers: int) -> None:
    dataset = load_dataset(pick_sound)
    tasks = [concrete_clips(dataset, cutting) for cutting in (True, False)]
    names = ("linear", *kinds)
    jobs = [
        partial(held_out_accuracy, dataset, clips, name, seed)
        for name in names
        for clips in tasks
        for seed in range(seeds)
    ]
    *accuracies, novelty = in_parallel([*jobs, partial(unfamiliar_counts, dataset, milling_sound)], workers)
    table = [
        [name, *(f"{one.mean():.2f} ({one.min():.2f} to {one.max():.2f})" for one in by_task)]
        for name, by_task in zip(names, np.reshape(accuracies, (len(names), 2, seeds)), strict=True)
    ]
    print_table(["Model", f"Cutting, {len(tasks[0])} clips", f"Before the cut, {len(tasks[1])} clips"], table)
    print()
    print_table(["Sound", "Windows", "Unfamiliar"], novelty)


if __name__ == "__main__":
    main()
