"""The test texts of the paper's Tables 1 and 5. `--corpus` never replaces them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from tokclaims.data.mixing import take_first_fraction
from tokclaims.data.sources.authors import AuthorsSplit
from tokclaims.data.sources.catalogue import SOURCES
from tokclaims.data.sources.windows import Window
from tokclaims.data.text import Text
from tokclaims.errors import MissingEvidence
from tokclaims.formatting import Phrase
from tokclaims.study.profile import MAIN, MIX, Profile
from tokclaims.study.study_run import StudyRun

#: Table 1's windows, Table 1 at the paper's size, and Table 5's union of five test sets.
PaperText = Literal["windows", "full size", "union"]
#: A `PaperText`, or either side of the study's split.
EvaluationText = Literal["held out", "training"] | PaperText

# Each test set's size in bytes, as implied by the printed tables. Totals are scaled to it.
PAPER_BYTES = {"windows": 228_957_000, "full size": 228_957_000, "union": 805_765_000}
# The authors read the first files of each data set. FineWeb-Edu's samples draw on those too.
_AUTHORS_TRAINING_FILES = re.compile(
    r"sample/|data/CC-MAIN-2013-20/train-0000[0-2]-|data/\w+/train/000_00000"
)
# Their 1,800,578 training documents, at the mean size of their 47,384 test documents.
_AUTHORS_TRAINING_BYTES = 1_800_578 * PAPER_BYTES["full size"] / 47_384


def list_sources(profile: Profile, text: PaperText) -> Sequence[Window | AuthorsSplit]:
    """Return the sources of `text`. Raises `MissingEvidence` if `profile` has none."""
    if text == "windows":
        if not profile.released:
            needs = f"{SOURCES['released'].title} and FineWeb-Edu"
            raise MissingEvidence(needs, profile="replication-short")
        if not profile.released.windows:
            raise MissingEvidence("FineWeb-Edu documents", profile="replication-short")
        return profile.released.windows
    if profile.uses_authors_splits:
        languages = profile.get_languages(MIX if text == "union" else MAIN)
        sources = (profile.text[language] for language in languages)
        return [source for source in sources if isinstance(source, AuthorsSplit)]
    if text == "union":
        raise MissingEvidence("the authors' five test sets", profile="paper")
    if not (profile.released and profile.released.full_size):
        raise MissingEvidence("47,384 FineWeb-Edu documents", profile="standard-short")
    return [profile.released.full_size]


def get_paper_text(study: StudyRun, text: PaperText, share: float = 1) -> Text:
    """Return the first `share` of each source of `text`, concatenated."""
    parts = (
        study.inputs.get_source_text(source, "test") for source in list_sources(study.profile, text)
    )
    return sum((take_first_fraction(part, share) for part in parts), Text())


@lru_cache(16)
def count_documents(text: Text) -> int:
    return sum(map(len, text.iter_batches()))


def describe_paper_text(study: StudyRun, text: PaperText, share: float) -> list[Phrase]:
    """Return the evidence phrases for a measurement on `get_paper_text(study, text, share)`."""
    documents = get_paper_text(study, text, share)
    windows = [source for source in list_sources(study.profile, text) if isinstance(source, Window)]
    if not windows:
        return [
            Phrase("{tested:MB} of the authors' test documents, rebuilt", tested=documents.size)
        ]
    phrases = [
        Phrase(
            "{tested:MB} of {corpus} ({documents:,} documents)",
            tested=documents.size,
            corpus=" and ".join(dict.fromkeys(SOURCES[window.source].title for window in windows)),
            documents=count_documents(documents),
        )
    ]
    if any(map(_is_in_authors_training_files, windows)):
        phrases.append(_describe_overlap("those documents", documents.size))
    return phrases


def describe_training_overlap(study: StudyRun, text: str) -> list[Phrase]:
    """Return a phrase if the released files for `text` were probably trained on part of it."""
    languages = set(study.profile.get_languages(text)) - set(study.inputs.user_corpora)
    if not any(_is_in_authors_training_files(study.profile.text.get(code)) for code in languages):
        return []
    if text == MIX:  # the size in bytes of the multilingual files' training text is unpublished
        return [Phrase("some of the mix is probably in the multilingual files' training text")]
    (corpus,) = study.list_corpora(text)
    return [_describe_overlap("the study's documents", corpus.train.size + corpus.held_out.size)]


def _is_in_authors_training_files(source: object) -> bool:
    return isinstance(source, Window) and bool(_AUTHORS_TRAINING_FILES.match(source.file))


def _describe_overlap(subject: str, byte_count: int) -> Phrase:
    template = (
        f"some of {subject} are probably in the files' training text, of which they "
        "would be at most {training_pct:.1f}%"
    )
    return Phrase(template, training_pct=100 * byte_count / _AUTHORS_TRAINING_BYTES)
