"""The authors' released tokenisers. A retrained one is never substituted for them."""

from dataclasses import dataclass, replace

from tokclaims.data.sources.catalogue import SOURCES, SourceFile, get_released_file
from tokclaims.errors import InputError, MissingEvidence
from tokclaims.formatting import Phrase
from tokclaims.study.evaluation_texts import EvaluationText
from tokclaims.study.profile import MAIN, MIX
from tokclaims.study.requirements import TokeniserInput, TokeniserSource
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import METHOD_NAMES, PAPER_METHODS, TOP_DOWN_METHODS

_TITLE = SOURCES["released"].title
_MULTILINGUAL_PREFIX = "multi-"


@dataclass(frozen=True)
class File(TokeniserSource):
    """A released file. `size` is "8k", "32k", "128k" or "multi-128k"."""

    method: str
    size: str
    ablation: str = ""

    @property
    def text(self) -> str:  # type: ignore[override]
        return MIX if self.size.startswith(_MULTILINGUAL_PREFIX) else MAIN

    @property
    def vocab_size(self) -> int:
        return 1000 * int(self.size.removeprefix(_MULTILINGUAL_PREFIX).removesuffix("k"))

    @property
    def default_evaluation_text(self) -> EvaluationText:
        return "windows"

    @property
    def without_ablation(self) -> File:
        return replace(self, ablation="")

    @property
    def catalogue_entry(self) -> SourceFile:
        if self.method not in PAPER_METHODS:
            raise InputError(
                f"The authors released no {self.method!r} file, only {', '.join(PAPER_METHODS)}."
            )
        return get_released_file(self.method, self.size, self.ablation)

    def build_input(self, study: StudyRun) -> TokeniserInput:
        entry = self.catalogue_entry
        if not study.profile.released:
            raise MissingEvidence(_TITLE, profile="replication-short")
        return study.inputs.get_released_tokeniser(entry)

    def describe_origin(self, study: StudyRun) -> list[Phrase]:
        return [Phrase(_TITLE)]

    def __str__(self) -> str:
        return "-".join(filter(None, [METHOD_NAMES[self.method], self.ablation, self.size]))


def select_file(method: str, vocab_size: int, text: str) -> File:
    prefix = _MULTILINGUAL_PREFIX if text == MIX else ""
    return File(method, f"{prefix}{vocab_size // 1000}k")


FILES = [
    File(method, size) for size in ("8k", "32k", "128k", "multi-128k") for method in PAPER_METHODS
]
SEED_ABLATIONS = [File(method, "128k", "sentencepiece") for method in TOP_DOWN_METHODS]
# Keyed by the percentage that a round prunes. The authors released no UnigramLM at 1%.
RATE_ABLATIONS = {
    ("unigramlm", "0.1"): File("unigramlm", "128k", "gradual_999"),
    ("topdowncomp", "0.1"): File("topdowncomp", "128k", "gradual_001"),
    ("topdowncomp", "1"): File("topdowncomp", "128k", "gradual_01"),
}
EXACT_COST_ABLATION = File("topdowncomp", "128k", "exact")
ABLATIONS = [*SEED_ABLATIONS, *RATE_ABLATIONS.values(), EXACT_COST_ABLATION]
