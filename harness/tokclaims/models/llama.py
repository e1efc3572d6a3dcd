"""The paper's model: the Llama of `transformers`, with tied embeddings."""

from typing import Any, Self

from pydantic import PositiveFloat, PositiveInt, model_validator
lazy from transformers import AttentionInterface, AutoModelForCausalLM, LlamaConfig

from tokclaims.models.family import END_OF_TEXT_ID, require_transformers
from tokclaims.models.neural import NeuralFamily
lazy from tokclaims.models.kernels.attention import compute_causal_attention
lazy from tokclaims.models.networks import Network
lazy from tokclaims.models.transformer import Transformer


class Llama(NeuralFamily):
    title = "Llama"
    intermediate: PositiveInt
    heads: PositiveInt
    kv_heads: PositiveInt | None = None
    norm_epsilon: PositiveFloat = 1e-6
    initial_std: PositiveFloat = 0.02
    compiled: bool = False

    @model_validator(mode="after")
    def _validate_heads(self) -> Self:
        if self.hidden % (2 * self.heads):
            raise ValueError(
                f"hidden ({self.hidden}) must be a multiple of twice heads ({self.heads}), "
                "because rotary positions pair up a head's dimensions"
            )
        if self.heads % (self.kv_heads or self.heads):
            raise ValueError(f"kv_heads ({self.kv_heads}) must divide heads ({self.heads})")
        if self.compiled and self.budget == "text":
            raise ValueError('compiled = true needs rows of one length, so budget = "tokens"')
        return self

    def get_trainer_name(self) -> str:
        if self.compiled:
            return "tokclaims.models.compiled_training:CompiledTrainer"
        return super().get_trainer_name()

    def require_libraries(self) -> None:
        require_transformers()

    def parameters(self, vocab_size: int) -> int:
        kv_width = self.hidden // self.heads * (self.kv_heads or self.heads)
        layer_size = self.hidden * (2 * self.hidden + 2 * kv_width + 3 * self.intermediate + 2)
        return vocab_size * self.hidden + self.layers * layer_size + self.hidden

    def estimate_flops(self, vocab_size: int) -> int:
        attention = 6 * self.layers * self.hidden * self.estimate_tokens_per_row()
        return super().estimate_flops(vocab_size) + attention * self.estimate_training_tokens()

    def network(self, vocab_size: int) -> Network:
        require_transformers()
        AttentionInterface.register("tokclaims", compute_causal_attention)
        config = self.build_config(vocab_size)
        causal_lm = AutoModelForCausalLM.from_config(config, attn_implementation="tokclaims")
        return Transformer(causal_lm)

    def build_config(self, vocab_size: int) -> Any:
        return LlamaConfig(
            vocab_size=vocab_size,
            hidden_size=self.hidden,
            intermediate_size=self.intermediate,
            num_hidden_layers=self.layers,
            num_attention_heads=self.heads,
            num_key_value_heads=self.kv_heads or self.heads,
            max_position_embeddings=self.context,
            rope_parameters={"rope_type": "default", "rope_theta": 10_000.0},
            rms_norm_eps=self.norm_epsilon,
            initializer_range=self.initial_std,
            tie_word_embeddings=True,
            bos_token_id=END_OF_TEXT_ID,
            eos_token_id=END_OF_TEXT_ID,
        )
