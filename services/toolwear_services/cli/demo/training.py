"""Remakes the demo's bundles: `python -m toolwear_services.cli.demo.training`. Needs the train extra."""

import tempfile
from pathlib import Path

from toolwear.core.vocabulary import Stream
from toolwear.simulation.datasets import write_simulated
from toolwear.training.fit import train
from toolwear.training.networks import network_for
from toolwear.training.options import TrainOptions
from toolwear_services.cli.demo import BUNDLES

_SEED = 1
# Tools, and options. The sensors' tracker follows the wear, so the sound bundle needs none.
_RECIPES: dict[Stream, tuple[int, TrainOptions]] = {
    "sensors": (120, TrainOptions()),
    "sound": (48, TrainOptions(model=network_for("sound").name)),
}


def remake_bundles() -> None:
    for stream, path in BUNDLES.items():
        tools, options = _RECIPES[stream]
        with tempfile.TemporaryDirectory() as folder:
            dataset = write_simulated(Path(folder), stream, tools, _SEED)
            train(dataset, options).save(path)
        print(f"{path}: {path.stat().st_size:,} bytes")


if __name__ == "__main__":
    remake_bundles()
