"""`tokclaims train`."""

from tokclaims.api.serialization import is_tiktoken_output
from tokclaims.api.tiktoken_files import build_encoding_arguments
from tokclaims.api.training import TrainingRequest, TrainingResult, train_tokeniser
from tokclaims.tokenisers.methods import METHOD_NAMES
lazy from tokclaims.api.headroom_bound import compute_bound_with_progress
lazy from tokclaims.metrics.intrinsic import excess
lazy from tokclaims.metrics.token_counts import PretokenCache, count_tokens_in_pretokens
lazy from tokclaims.tokenisers.tokeniser_file import TokeniserFile


def run_train_command(request: TrainingRequest) -> str:
    result = train_tokeniser(request)
    lines = [
        f"Wrote {request.output}: {METHOD_NAMES[request.method]}, {request.vocab_size:,} entries, "
        f"from {result.pretokens.raw_bytes:,} bytes."
    ]
    if request.output and is_tiktoken_output(request.output):
        lines.append(
            "Load it with tokclaims.load_tiktoken, and give it text in NFC. "
            f"{request.output}.json holds:"
        )
        arguments = build_encoding_arguments(request.pretokeniser_config)
        lines += [f"{name}={value!r}" for name, value in arguments.items()]
    if request.method == "convex":
        lines.append(_describe_distance_from_bound(result, request.vocab_size))
    return "\n".join(lines)


def _describe_distance_from_bound(result: TrainingResult, vocab_size: int) -> str:
    lower_bound = compute_bound_with_progress(result.pretokens, vocab_size)
    file = TokeniserFile(result.tokeniser_json, "Convex")
    token_count = int(count_tokens_in_pretokens(file, PretokenCache(result.pretokens)).counts.sum())
    return (
        f"It gives this text {token_count:,} tokens, {excess(token_count, lower_bound):.3f}% above "
        f"the lower bound of {lower_bound:,}."
    )
