"""The unigram baseline, built from a tokeniser's token counts on the training text."""

import numpy as np
import torch
from torch import Tensor

from tokclaims.models.batches import Batch
from tokclaims.models.networks import LanguageModel


class Unigram(LanguageModel):
    """Context-free token probabilities from `counts`, with add-one smoothing."""

    def __init__(self, counts: np.ndarray) -> None:
        super().__init__()
        smoothed = np.asarray(counts, dtype=np.float64) + 1
        self.vocab_size = len(smoothed)
        # Float32 values add up exactly in float64, so that reordered tokens tie exactly.
        self.token_nlls = torch.from_numpy(np.log(smoothed.sum() / smoothed)).float()

    def compute_token_nll(self, batch: Batch) -> Tensor:
        return self.token_nlls[batch.targets]
