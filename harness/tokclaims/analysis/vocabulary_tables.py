"""Tables about vocabularies: merges, overlaps, token ranks, segmentations and lost characters."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import pandas as pd

from tokclaims.analysis.outputs import Rows, wrap_in_dataframe
from tokclaims.data.pretokens.alphabet import format_token
from tokclaims.errors import Unavailable
from tokclaims.metrics.intrinsic import sample_rank_frequencies
from tokclaims.metrics.merge_dynamics import compute_absorption_metrics
from tokclaims.metrics.token_counts import find_lost_characters
from tokclaims.study.released import File
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import MergeAuditSpec
from tokclaims.tokenisers.methods import METHOD_NAMES
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


def get_tokeniser_columns(tokeniser: TokeniserSource) -> dict[str, str]:
    return {"vocab": tokeniser.vocab_label, "tokeniser": str(tokeniser)}


def get_method_name(tokeniser: TokeniserSource) -> str:
    """Return the name of `tokeniser` without the size, for a table that has only one origin."""
    return METHOD_NAMES[tokeniser.method] if isinstance(tokeniser, File) else str(tokeniser)


def get_method_columns(tokeniser: TokeniserSource) -> dict[str, str]:
    return {"vocab": tokeniser.vocab_label, "tokeniser": get_method_name(tokeniser)}


def measure_absorption(results: StudyResults, tokeniser: TokeniserSource) -> dict[str, float]:
    """Return the row of Table 7 for `tokeniser`."""
    counts = results.measured(tokeniser).counts
    return _compute_absorption(results.file(tokeniser), tuple(counts.tolist()))


@lru_cache(3)  # each column is a separate check, which would recompute the row
def _compute_absorption(file: TokeniserFile, counts: tuple[int, ...]) -> dict[str, float]:
    return compute_absorption_metrics(file.merges, dict(zip(file.entries, counts, strict=True)))


@wrap_in_dataframe
def build_absorption_table(results: StudyResults, tokenisers: Sequence[TokeniserSource]) -> Rows:
    return (
        {"tokeniser": str(tokeniser), **measure_absorption(results, tokeniser)}
        for tokeniser in tokenisers
    )


@wrap_in_dataframe
def build_overlap_table(results: StudyResults, tokenisers: Sequence[TokeniserSource]) -> Rows:
    for row in tokenisers:
        yield {"tokeniser": get_method_name(row)} | {
            get_method_name(column): results.overlap(row, column) for column in tokenisers
        }


@wrap_in_dataframe
def build_rank_frequency_table(
    results: StudyResults, tokenisers: Sequence[TokeniserSource]
) -> Rows:
    for tokeniser in tokenisers:
        with results.evidence.omitting(f"{tokeniser} at {tokeniser.vocab_label}"):
            for rank, count in sample_rank_frequencies(results.measured(tokeniser).counts).items():
                yield get_method_columns(tokeniser) | {"rank": rank, "count": count}


@wrap_in_dataframe
def build_segmentation_table(files: Mapping[str, TokeniserFile], examples: Sequence[str]) -> Rows:
    for example in examples:
        for name, file in files.items():
            tokens = file.tokenise_text(example)
            yield {
                "example": example,
                "tokeniser": name,
                "tokens": len(tokens),
                "segmentation": "│".join(map(format_token, tokens)),
            }


def build_merge_audit_table(
    results: StudyResults, spec: MergeAuditSpec, self_pairs: bool
) -> pd.DataFrame:
    """Return the sampled merges of self-pairs, or of distinct tokens if not `self_pairs`."""
    merges = pd.DataFrame({"tokeniser": str(spec.tokeniser)} | results.run_spec(spec)._asdict())
    if (merges := merges[merges["self_pair"] == self_pairs]).empty:
        kind = "self pairs" if self_pairs else "distinct tokens"
        raise Unavailable(f"this text gives {spec.tokeniser} no merges of {kind}")
    return merges


def compute_max_relative_error(merges: pd.DataFrame) -> float:
    errors = (merges["gain"] - merges["recomputed"]).abs()
    return float((errors / merges["recomputed"].abs().clip(lower=1)).max(skipna=False))


def sort_printable_first(characters: Iterable[str]) -> list[str]:
    """Sort printable characters first, then whitespace such as "\\r", then the rest."""
    return sorted(characters, key=lambda char: (not char.isprintable(), not char.isspace(), char))


def list_lost_characters(results: StudyResults, file: File) -> list[str]:
    return _find_lost_characters(results.get_tokeniser(file).data, str(file))


@lru_cache(32)
def _find_lost_characters(data: bytes, name: str) -> list[str]:
    return sort_printable_first(find_lost_characters(TokeniserFile(data, name)))


@wrap_in_dataframe
def build_lost_character_table(results: StudyResults, files: Iterable[File]) -> Rows:
    """Yield one row for each character that any of `files` loses."""
    file_names = defaultdict(list)
    for file in files:
        with results.evidence.omitting(file):
            for character in list_lost_characters(results, file):
                file_names[character].append(str(file))
    for character in sort_printable_first(file_names):
        yield {
            "character": repr(character)[1:-1],
            "code_point": f"U+{ord(character):04X}",
            "utf8_bytes": " ".join(f"0x{byte:02X}" for byte in character.encode()),
            "file_count": len(file_names[character]),
            "files": " ".join(file_names[character]),
        }
