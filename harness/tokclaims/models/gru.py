"""The earlier replication's model: an embedding, a GRU and an untied output layer with bias."""

from typing import Literal

from tokclaims.models.neural import NeuralFamily
lazy from tokclaims.models.kernels.recurrence import GruNetwork
lazy from tokclaims.models.networks import Network


class Gru(NeuralFamily):
    title = "GRU"
    output_bias: Literal["unigram", "plain"] = "unigram"

    def has_unigram_output_bias(self) -> bool:
        return self.output_bias == "unigram"

    def parameters(self, vocab_size: int) -> int:
        hidden = self.hidden
        return vocab_size * (2 * hidden + 1) + self.layers * 6 * hidden * (hidden + 1)

    def estimate_flops(self, vocab_size: int) -> int:
        """Exclude the embedding, which is a lookup and not a matrix product."""
        embedding_flops = 6 * vocab_size * self.hidden * self.estimate_training_tokens()
        return super().estimate_flops(vocab_size) - embedding_flops

    def network(self, vocab_size: int) -> Network:
        return GruNetwork(self.hidden, self.layers, vocab_size)
