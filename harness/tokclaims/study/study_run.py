"""One run of a study: its profile, its inputs and the executor of its jobs."""

import os
from pathlib import Path
from typing import TextIO

from tokclaims.data.corpora import Corpus
from tokclaims.data.mixing import take_first_fraction, trim_to_proportions
from tokclaims.data.sources.resolver import SourceResolver
from tokclaims.data.text import CountedText, Text, require_raw_text
from tokclaims.engine.executor import Executor
from tokclaims.engine.memo import memoize_method
from tokclaims.engine.store import get_cache_directory
from tokclaims.engine.versions import get_library_version
from tokclaims.errors import MissingEvidence
from tokclaims.study.arguments import (
    Options,
    format_study_name,
    read_user_tokenisers,
    resolve_user_corpora,
)
from tokclaims.study.inputs import StudyInputs
from tokclaims.study.profile import MAIN, MATCHED, MATCHED_MIX, MIX, MIXES, ReleasedText
from tokclaims.study.profile_files import load_profile

_LIBRARIES = ("tokclaims", "tokenizers", "torch", "numpy", "numba", "scipy", "transformers")


class StudyRun:
    """A study's settings and texts. `text` is one of `MAIN`, `MIX`, `MATCHED` and `MATCHED_MIX`."""

    def __init__(
        self, options: Options, profile_directory: Path, terminal: TextIO | None = None
    ) -> None:
        self.options = options
        self.profile_name, self.profile = load_profile(options.profile, profile_directory)
        self.profile_file = None if options.profile == self.profile_name else Path(options.profile)
        released_directory = (
            Path(options.released_dir).expanduser() if options.released_dir else None
        )
        # A profile without the released files gains them, and becomes a separate study.
        self.adds_released_files = bool(released_directory) and not self.profile.released
        if self.adds_released_files:
            self.profile = self.profile.model_copy(update={"released": ReleasedText()})
        user_corpora = resolve_user_corpora(options, self.profile.languages, self.profile.reading)
        suffix = "-released" if self.adds_released_files else ""
        user_tokenisers = read_user_tokenisers(options.tokeniser)
        self.name = options.study or format_study_name(
            self.profile_name + suffix, user_corpora, list(user_tokenisers)
        )
        self.versions = {name: get_library_version(name) for name in _LIBRARIES}
        self.executor = Executor(get_cache_directory(), self.name, options.cluster, terminal)
        mirror = Path(mirror_path) if (mirror_path := os.environ.get("TOKCLAIMS_MIRROR")) else None
        resolver = SourceResolver(
            get_cache_directory() / "sources",
            mirror,
            options.fetch,
            released_directory=released_directory,
        )
        self.inputs = StudyInputs(
            profile=self.profile,
            user_corpora=user_corpora,
            user_tokenisers=user_tokenisers,
            resolver=resolver,
            executor=self.executor,
        )
        self.vocabulary_cache: dict[object, list[str]] = {}  # entries by `TokeniserSource`

    @property
    def is_at_paper_scale(self) -> bool:
        return self.profile.uses_authors_splits and not self.inputs.user_corpora

    def require_paper_scale(self) -> None:
        if not self.is_at_paper_scale:
            raise MissingEvidence("the paper's corpus and scale", profile="paper")

    def corpus(self, language: str) -> Corpus:
        return self.inputs.get_corpus(language)

    def list_corpora(self, text: str) -> list[Corpus]:
        return [self.corpus(language) for language in self.profile.get_languages(text)]

    def get_text_title(self, text: str) -> str:
        if text not in MIXES:
            return self.list_corpora(text)[0].name
        return f"a mix of {', '.join(self.profile.languages)}"

    @memoize_method
    def get_model_training_texts(self, text: str) -> list[Text]:
        """Return the models' training text for each language of `text`."""
        texts = [
            require_raw_text(corpus.train) + corpus.extra_train
            for corpus in self.list_corpora(text)
        ]
        if text == MAIN:
            return texts
        if shares := self.profile.mix.shares:
            fractions = (shares[language] for language in self.profile.languages)
            return list(map(take_first_fraction, texts, fractions, strict=True))
        return trim_to_proportions(texts, [len(texts) - 1] + [1] * (len(texts) - 1))

    def get_tokeniser_training_text(self, text: str, share: float = 1) -> Text | CountedText:
        """Return the first `share` of the tokenisers' training text for `text`."""
        if text in (MATCHED, MATCHED_MIX):
            full_text = MAIN if text == MATCHED else MIX
            min_size = min(self.get_tokeniser_training_text(name).size for name in (MIX, MAIN))
            full_size = self.get_tokeniser_training_text(full_text).size
            return self.get_tokeniser_training_text(full_text, share * min_size / full_size)
        if text != MIX:
            train = self.list_corpora(text)[0].train
            if isinstance(train, CountedText):
                return train.take_first_fraction(share)
            return take_first_fraction(train, share)
        share *= self.profile.mix.for_tokenisers
        parts = self.get_model_training_texts(text)
        return sum((take_first_fraction(part, share) for part in parts), Text())

    def list_distinct_shares(self, text: str) -> list[float]:
        """Return `corpus_shares` in increasing order, keeping the last of any with equal text."""
        shares_by_text = {
            self.get_tokeniser_training_text(text, share): share
            for share in sorted(self.profile.corpus_shares)
        }
        return list(shares_by_text.values())

    def get_held_out_text(self, text: str) -> Text | CountedText:
        """Return the held-out text. A mix weights languages equally, like the paper's union."""
        if text not in MIXES:
            return self.list_corpora(text)[0].held_out
        texts = [require_raw_text(corpus.held_out) for corpus in self.list_corpora(text)]
        if not self.is_at_paper_scale:
            texts = trim_to_proportions(texts, [1] * len(texts))
        return sum(texts, Text())
