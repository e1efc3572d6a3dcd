"""Reference implementations of the training loop and scorers, for tests and benchmarks."""

import itertools

import torch
from torch import nn

from tokclaims.models.training_rows import DataLoaderState, iter_training_rows


class ReferenceGru(nn.Module):
    def __init__(self, spec, vocab_size):
        super().__init__()
        self.embedding = nn.Embedding(vocab_size, spec.hidden)
        self.body = nn.GRU(spec.hidden, spec.hidden, spec.layers, batch_first=True)
        self.output = nn.Linear(spec.hidden, vocab_size)

    def forward(self, ids):
        return self.output(self.body(self.embedding(ids))[0])


def build_model(spec, vocab_size, seed):
    torch.manual_seed(seed)
    if spec.architecture == "gru":
        return ReferenceGru(spec, vocab_size)
    import transformers

    return transformers.LlamaForCausalLM(spec.build_config(vocab_size))


def compute_logits(model, ids):
    return model(ids) if isinstance(model, ReferenceGru) else model(ids, use_cache=False).logits


def compute_mean_loss(model, rows):
    rows = [torch.tensor(row, dtype=torch.int64) for row in rows]
    ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
    logits = compute_logits(model, ids[:, :-1].clamp(min=0))
    return nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten())


def train_model(spec, shards, seed):
    """Return the trained model and each step's mean loss."""
    model = build_model(spec, shards[0].vocab_size, seed)
    if getattr(spec, "output_bias", None) == "unigram":
        rows = iter_training_rows(spec, shards, seed, DataLoaderState())
        targets = [token for row in rows for token in row.ids[1:]]
        counts = 1 + torch.tensor(targets).bincount(minlength=shards[0].vocab_size)
        model.output.bias.data = (counts / counts.sum()).log()
    matrices = {name: p for name, p in model.named_parameters() if p.ndim > 1}
    embedding = matrices.pop(next(name for name in matrices if "embed" in name))
    groups = [
        {"params": [embedding]},
        {"params": list(matrices.values())},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0},
    ]
    if spec.embedding_weight_decay is not None:
        groups[0]["weight_decay"] = spec.embedding_weight_decay
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.95), weight_decay=spec.weight_decay)
    rows = iter_training_rows(spec, shards, seed, DataLoaderState())
    losses = []
    for step in range(spec.steps):
        optimiser.zero_grad()
        loss = compute_mean_loss(model, [row.ids for row in itertools.islice(rows, spec.batch)])
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), spec.clipping)
        for group in optimiser.param_groups:
            group["lr"] = spec.get_learning_rate(step)
        optimiser.step()
        losses.append(loss.item())
    return model.eval(), losses


@torch.no_grad()
def compute_sequence_nll(model, ids, window=1024, stride=512):
    """Score each window's new tokens, as in the `transformers` guide to perplexity."""
    total = 0.0
    first_unscored = 1
    for start in range(0, len(ids), stride):
        window_ids = torch.tensor(ids[start : start + window])
        if len(window_ids) > 1:
            logits = compute_logits(model, window_ids[None])[0, :-1]
            nats = nn.functional.cross_entropy(logits, window_ids[1:], reduction="none")
            total += nats[first_unscored - start - 1 :].double().sum().item()
        first_unscored = start + len(window_ids)
        if first_unscored == len(ids):
            break
    return total


def compute_document_nlls(model, tokeniser, documents, scoring, end_of_text=0):
    prefix = [end_of_text] if scoring.convention == "ours" else []
    return [
        compute_sequence_nll(
            model, prefix + tokeniser.encode(text).ids, scoring.window, scoring.stride
        )
        for text in documents
    ]


def compute_pair_margins(model, tokeniser, good, bad, end_of_text=0):
    """Return, by convention, the NLL of each of `bad` minus that of its `good` pair."""

    def compute_nlls(sentence):
        ids = tokeniser.encode(sentence).ids
        unprefixed_nll = compute_sequence_nll(model, ids)
        return [
            unprefixed_nll,
            unprefixed_nll / max(1, len(ids) - 1),
            compute_sequence_nll(model, [end_of_text, *ids]),
        ]

    margins = torch.tensor([compute_nlls(s) for s in bad]) - torch.tensor(
        [compute_nlls(s) for s in good]
    )
    return dict(zip(["authors", "mean", "ours"], margins.T.numpy(), strict=True))
