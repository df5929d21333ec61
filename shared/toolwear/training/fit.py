"""From a data set to a bundle. torch is imported only where a network is trained."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version

from toolwear.core.errors import ToolwearError
from toolwear.core.inference import Inference
from toolwear.core.vocabulary import STREAMS, stream_of
from toolwear.datasets.dataset import Dataset
from toolwear.features.records import Features
from toolwear.life.following import FeatureRow, labelled_segments
from toolwear.life.row_times import usual_unrecorded_min
from toolwear.models.bundle import Bundle, open_runner
from toolwear.models.card import ModelCard
from toolwear.models.network import Network
from toolwear.training.labels import check_wear_unit, class_limits_of, sensor_rows, sound_rows
from toolwear.training.options import ModelName, TrainOptions
from toolwear.training.rows import rows_of, tools_of, waveform_rates_hz
from toolwear.training.splits import class_split, paper_split
from toolwear.training.tracker import fit_tracker

_CLASSED_SOUND = "sound recordings in at least two wear classes (`wear_class` or `wear_um`)"
_NEEDS: dict[ModelName | None, str] = {
    "compact-cnn": _CLASSED_SOUND,
    "paper-cnn": _CLASSED_SOUND,
    "mm-dl": "sensor recordings with `wear_um`, `chip` or `wear_class`",
    "tracker": "rows with `wear_um`",
    None: "rows with `wear_um`, sensor recordings with `chip`, or recordings in two wear classes",
}


def train(dataset: Dataset, options: TrainOptions | None = None) -> Bundle:
    options = options or TrainOptions()
    return train_on(dataset, rows_of(dataset, options.progress), options)


def train_on(dataset: Dataset, rows: Sequence[FeatureRow], options: TrainOptions) -> Bundle:
    """Learns from these rows alone. Without a model in the options, it trains every part that they allow."""
    check_wear_unit(dataset)
    limits = class_limits_of(dataset, rows)
    networks, margin_um = [], None
    figures: dict[str, float] = {}
    out_of_fold: Mapping[Features, Inference] = {}

    clips = sound_rows(rows, limits) if options.model in (None, "compact-cnn", "paper-cnn") else []
    if len({clip.wear_class for clip in clips}) > 1:
        network, figures = _train_sound(dataset, clips, options)
        networks.append(network)
    elif options.split == "paper":
        raise ToolwearError("The paper's split is for sound with wear classes. Leave out --split.")

    if options.model in (None, "mm-dl") and sensor_rows(rows):
        from toolwear.training.mm_dl import train_mm_dl

        trained = train_mm_dl(dataset, rows, options)
        networks.append(trained.network)
        out_of_fold = trained.out_of_fold
        figures |= trained.figures
        margin_um = trained.wear_margin_um

    tracker = unrecorded_min = None
    if options.model in (None, "tracker"):
        steps = list(
            labelled_segments(rows, lambda windows: [out_of_fold.get(one, Inference()) for one in windows])
        )
        tracker = fit_tracker(steps, sound_channels=sound_channels_of(dataset))
        unrecorded_min = usual_unrecorded_min(steps) if tracker else None

    if not networks and tracker is None:
        problem = next((f" The first unreadable recording: {row.problem}" for row in rows if row.problem), "")
        raise ToolwearError(
            f"Nothing to learn from: {options.model or 'training'} needs {_NEEDS[options.model]}, "
            f"and {dataset.name} falls short. `toolwear dataset check` shows what it holds.{problem}"
        )
    streams = STREAMS if tracker else [network.stream for network in networks]
    card = ModelCard(
        name=dataset.name,
        model=" + ".join([network.kind for network in networks] + ["tracker"] * (tracker is not None)),
        simulated=dataset.simulated,
        channels=tuple(one for one in dataset.channels if stream_of(one.modality) in streams),
        rate_hz=dataset.rate_hz,
        trained_rates_hz=waveform_rates_hz(dataset),
        tools=tools_of(rows),
        rows=len(rows),
        seed=options.seed,
        split=options.split,
        toolwear_version=version("toolwear"),
        unrecorded_min=unrecorded_min,
        wear_limit_um=dataset.wear_limit_um,
        class_limits=limits,
        wear_margin_um=margin_um,
        figures=figures,
    )
    return Bundle.of(card, networks, tracker)


def sound_channels_of(dataset: Dataset) -> list[str]:
    return [channel.name for channel in dataset.channels if channel.modality == "sound"]


def _train_sound(
    dataset: Dataset, clips: Sequence[FeatureRow], options: TrainOptions
) -> tuple[Network, dict[str, float]]:
    from toolwear.training.sound import train_sound

    if options.split == "paper":
        training, validation, test = paper_split(clips, options.seed)
    else:
        (training, validation), test = class_split(clips, options.seed), []
    kind = "paper-cnn" if options.model == "paper-cnn" else "compact-cnn"
    network = train_sound(dataset, training, validation, kind, options)
    reader = open_runner(network)
    figures = {}
    for name, aside in (("class_accuracy", validation), ("paper_split_class_accuracy", test)):
        pairs = zip(labelled_segments(aside, reader.infer), aside, strict=True)
        if hits := [step.inference and step.inference.wear_class == row.wear_class for step, row in pairs]:
            figures[name] = hits.count(True) / len(hits)
    return network, figures
