"""The pipeline that a user would write: librosa or scipy, eager torch, one window at a time.

The networks are untrained, since weights do not change their time. MM-DL is one network here, where the
product averages three.
"""

import librosa
import numpy as np
import torch
from scipy import ndimage, signal, stats

from toolwear.features.records import FRAME_STATISTICS, SUB_FRAMES
from toolwear.messages.records import Window
from toolwear.models.sensor_inputs import STATISTICS
from toolwear.training.networks.mm_dl import MmDl
from toolwear.training.networks.paper_cnn import PaperCnn
from toolwear.training.sensor_recipe import SensorRecipe

_CHANNELS = 7


class PlainPipeline:
    def __init__(self) -> None:
        torch.set_num_threads(1)
        self._cnn = PaperCnn().eval()
        self._mm_dl = MmDl(_CHANNELS, _CHANNELS, SensorRecipe()).eval()

    @torch.inference_mode()
    def infer(self, window: Window) -> list[float]:
        samples = [channel.values() for channel in window.channels]
        if window.header.stream == "sound":
            return self._cnn(torch.from_numpy(_mfcc(samples[0]))[None, None]).softmax(dim=1)[0].tolist()
        frames = np.zeros((1, _CHANNELS, SUB_FRAMES, len(STATISTICS)), np.float32)
        frames[0, :, :, : len(FRAME_STATISTICS)] = _statistics(np.stack(samples))
        return self._mm_dl(torch.from_numpy(frames), torch.ones(1, _CHANNELS))[0].tolist()


def _mfcc(samples: np.ndarray) -> np.ndarray:
    mfcc = librosa.feature.mfcc(y=samples, sr=48_000, n_mfcc=13, n_fft=1200, hop_length=480, center=False)
    return librosa.util.fix_length((mfcc - mfcc.mean()) / mfcc.std(), size=1000)


def _statistics(samples: np.ndarray) -> np.ndarray:
    """`[channel, sub-frame, statistic]`: the paper's seven, low-passed and smoothed, in float32."""
    low_passed = signal.lfilter(np.float32([0.25, 0.5, 0.25]), np.float32([1]), samples)
    parts = low_passed.reshape(len(samples), SUB_FRAMES, -1)
    moments = [parts.mean(2), np.sqrt((parts**2).mean(2)), stats.kurtosis(parts, 2), stats.skew(parts, 2)]
    sizes = [parts.var(2), np.abs(parts).max(2), (np.abs(np.fft.rfft(parts)) ** 2).sum(2)]
    return ndimage.uniform_filter1d(np.stack(moments + sizes, axis=2), 3, axis=1)
