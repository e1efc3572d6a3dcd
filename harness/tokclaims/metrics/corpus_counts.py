"""Token counts of any tokeniser on a streamed corpus of raw text or count tables."""

from collections.abc import Callable, Iterable
from functools import cache

from tokclaims.data.documents import DocumentBatch
from tokclaims.data.pretokens.compatibility import check_counts
from tokclaims.data.pretokens.config import PATTERNS, PreTokeniserConfig
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.metrics.token_counts import (
    PretokenCache,
    TokenCounts,
    count_tokens_in_documents,
    count_tokens_in_pretokens,
)
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


class CorpusCountCache:
    """Caches the corpus's pretoken counts per pre-tokeniser configuration."""

    def __init__(self, read_batches: Callable[[], Iterable[DocumentBatch]]) -> None:
        self._read_batches = read_batches
        self.get_pretoken_counts = cache(lambda config: count_pretokens(read_batches(), config))
        self._get_pretoken_cache = cache(
            lambda config: PretokenCache(self.get_pretoken_counts(config))
        )

    def count_tokens(self, file: TokeniserFile) -> TokenCounts:
        """Count from the cached pretokens, or by document if only the library can split `file`."""
        if config := file.pretokeniser_config:
            return count_tokens_in_pretokens(file, self._get_pretoken_cache(config))
        # No count table has the empty pattern, so `check_counts` rejects them all under it.
        pattern = PATTERNS["gpt2"] if file.has_gpt2_pattern else ""
        added_tokens = file.backend_tokenizer.get_added_tokens_decoder().values()
        config = PreTokeniserConfig(pattern, tuple(token.content for token in added_tokens))
        return count_tokens_in_documents(file, check_counts(self._read_batches(), config))
