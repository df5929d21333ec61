"""The training loop that every network shares."""

import copy
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from toolwear.core.errors import ToolwearError
from toolwear.core.progress import progress_bar
from toolwear.training.options import TrainOptions

Batch = tuple[NDArray[Any], ...]
Net = TypeVar("Net", bound=nn.Module)


@dataclass(frozen=True, slots=True)
class LearningSchedule:
    epochs: int  # unless the options set another number
    patience: int  # epochs without a better validation loss before it stops
    learning_rate: float
    weight_decay: float = 0.0
    anneal: bool = False  # lower the rate along half a cosine
    unvalidated_share: float = 0.0  # early epochs to skip: on a few tools, they often validate best by chance


def fit_network(
    build: Callable[[], Net],
    batches: Callable[[np.random.Generator], Iterable[Batch]],
    validation: Callable[[], Iterable[Batch]] | None,
    loss: Callable[[Net, tuple[Tensor, ...]], Tensor],
    schedule: LearningSchedule,
    options: TrainOptions,
    label: str,
) -> Net:
    """Trains on a GPU if there is one. Returns the epoch that validated best, on the CPU, ready to serve.

    `batches` gives one epoch. Without validation batches every epoch runs, and the last is kept.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.deterministic = True
    torch.manual_seed(options.seed)
    generator = np.random.default_rng(options.seed)
    network = build().to(device)
    optimiser = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
    epochs = options.epochs or schedule.epochs
    annealing = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)

    def loss_of(batch: Batch) -> Tensor:
        return loss(network, tuple(torch.tensor(array, device=device) for array in batch))

    best_loss, best_epoch, best_weights = math.inf, 0, None
    with progress_bar(label, epochs, options.progress) as advance:
        for epoch in range(1, epochs + 1):
            network.train()
            for batch in batches(generator):
                optimiser.zero_grad()
                loss_of(batch).backward()
                optimiser.step()
            if schedule.anneal:
                annealing.step()
            network.eval()
            held_out = validation() if validation and epoch > schedule.unvalidated_share * epochs else ()
            with torch.no_grad():
                losses = [(loss_of(batch).item(), len(batch[0])) for batch in held_out]
            if not losses:
                advance("")
                continue
            mean_loss = sum(value * size for value, size in losses) / sum(size for _, size in losses)
            if mean_loss < best_loss:
                best_loss, best_epoch, best_weights = mean_loss, epoch, copy.deepcopy(network.state_dict())
            advance(f"validation loss {best_loss:.3f} at epoch {best_epoch}")
            if epoch - best_epoch >= schedule.patience:
                break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    if not all(weights.isfinite().all() for weights in network.parameters()):
        raise ToolwearError(
            f"The training of {label} diverged. Run `toolwear dataset check`, or lower the learning rate."
        )
    return network.cpu().eval()
