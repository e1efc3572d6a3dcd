"""Excess tokens over BPE under a multilingual vocabulary, against that under an English one."""

from tokclaims.analysis.outputs import CheckInput, Rows, wrap_in_dataframe
from tokclaims.analysis.token_gaps import compute_excess_over_bpe
from tokclaims.errors import MissingEvidence
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.jobs.token_totals import TokenTotals
from tokclaims.study.measures import LanguageTotalsSpec
from tokclaims.study.profile import MAIN, MATCHED, MATCHED_MIX, MIX, Profile
from tokclaims.study.released import select_file
from tokclaims.study.results import StudyResults
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import MAIN_METHODS, METHOD_NAMES

_FILE_LABELS = {MIX: "multilingual", MAIN: "English"}


def require_all_languages(study: StudyRun) -> None:
    if languages := study.inputs.list_languages_without_text():
        raise MissingEvidence(
            f"text in {', '.join(languages)}",
            profile="multilingual",
            alternative="add --corpus LANG=PATH for each",
        )


def compute_retrained_growth(results: StudyResults, method: str) -> CheckInput[float]:
    """Return the points by which the excess of `method` on the mix exceeds that on `MATCHED`."""
    mixed = compute_excess_over_bpe(results, method, MATCHED_MIX)
    alone = compute_excess_over_bpe(results, method, MATCHED)
    template = (
        "{mixed:.1f}% more tokens than BPE in the mix, {alone:.1f}% on as much of one language"
    )
    return CheckInput(mixed - alone, Phrase(template, mixed=mixed, alone=alone))


def compute_released_growth(results: StudyResults, method: str) -> CheckInput[float]:
    """Return the points by which the multilingual file's excess exceeds the English file's."""
    mixed, alone = (
        excess(*(sum(_count_tokens(results, name, text).token_counts) for name in (method, "bpe")))
        for text in (MIX, MAIN)
    )
    template = (
        "{mixed:.1f}% more tokens than BPE with the multilingual files, {alone:.1f}% with the "
        "English ones"
    )
    return CheckInput(mixed - alone, Phrase(template, mixed=mixed, alone=alone))


def list_language_specs(profile: Profile) -> list[LanguageTotalsSpec]:
    texts = _FILE_LABELS if profile.judges_released_mix else ()
    return [_build_spec(method, text) for text in texts for method in MAIN_METHODS]


@wrap_in_dataframe
def build_language_table(results: StudyResults) -> Rows:
    """Yield each released file's excess over BPE, in percent, on each of its languages."""
    for text, label in _FILE_LABELS.items():
        totals = {method: _count_tokens(results, method, text) for method in MAIN_METHODS}
        bpe = totals.pop("bpe")
        for index, language in enumerate(results.study.profile.get_languages(text)):
            row = {"files": label, "language": language, "test_mb": bpe.raw_bytes[index] / 1e6}
            excesses = {
                METHOD_NAMES[method]: excess(total.token_counts[index], bpe.token_counts[index])
                for method, total in totals.items()
            }
            yield row | excesses | {"dropped_by_BPE_pct": bpe.lost_pct[index]}


def _build_spec(method: str, text: str) -> LanguageTotalsSpec:
    return LanguageTotalsSpec(select_file(method, 128_000, text))


def _count_tokens(results: StudyResults, method: str, text: str) -> TokenTotals:
    return results.run_spec(_build_spec(method, text))
