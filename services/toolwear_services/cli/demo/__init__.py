"""The demo: a simulated shop on the embedded runtime, and the models that it ships with."""

from pathlib import Path

from toolwear.core.vocabulary import STREAMS

BUNDLES = {stream: Path(__file__).with_name("models") / f"{stream}.toolwear" for stream in STREAMS}
