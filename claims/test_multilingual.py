"""When five languages share one vocabulary, bottom-up's lead over top-down should be larger than on
English alone: in tokens, and in each language's bits per byte.
"""

from functools import partial

import pytest

from claims.judging import list_retrained_bpb_checks
from claims.model_reports import report_mix_models
from claims.shared import (
    check_bpb,
    create_loss_plot,
    get_bpb_drift,
    get_bpb_rule,
    get_paper_difference,
)
from fixtures.cases import collect_if, each, needs
from tokclaims.analysis import language_gaps, model_tables, token_gaps
from tokclaims.analysis.bits_per_byte import (
    BpbComparison,
    Comparison,
    list_arms,
    list_mix_comparisons,
    list_multilingual_comparisons,
)
from tokclaims.analysis.language_gaps import list_language_specs, require_all_languages
from tokclaims.analysis.retrained_checks import UnjudgedCheck, report_retrained_checks
from tokclaims.study.downstream import Arm
from tokclaims.study.profile import MIX, Profile
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import METHOD_NAMES, TOP_DOWN_METHODS
from tokclaims.verdicts import Above, Check, Claim, Evidence, Phrase, expect, reported

CLAIM = Claim(
    "multilingual",
    "Bottom-up's lead grows under a shared five-language vocabulary",
    source="Tables 3 and 5",
    order=5,
    earlier="Could not test",
    headline=True,
)
GROWTH_RULE = Above("0", unit="points")
REVERSAL_TEMPLATE = (
    "Token counts do not explain every downstream gap. In {language}, the multilingual TopDownComp "
    "file needs {saved:.1f}% fewer tokens than BPE's, yet the paper's model is {papers:.4f} bits "
    "per byte worse with it."
)
if_released_is_judged = collect_if(lambda profile: profile.judges_released_mix)


@needs(lambda profile: list_language_specs(profile) or token_gaps.list_orders_by_text(profile))
@pytest.mark.parametrize("method", TOP_DOWN_METHODS, ids=METHOD_NAMES.get)
@expect(GROWTH_RULE)
def test_excess_tokens_grow(method: str, released: StudyResults, check: Check) -> None:
    require_all_languages(released.study)
    if released.study.profile.judges_released_mix:
        check(*language_gaps.compute_released_growth(released, method))
    else:
        check(*language_gaps.compute_retrained_growth(released, method))


@each(list_multilingual_comparisons)
@expect(get_bpb_rule, drift=get_bpb_drift)
def test_bpb(case: Comparison, downstream: StudyResults, check: Check) -> None:
    if isinstance(case, BpbComparison):
        require_all_languages(downstream.study)
    check_bpb(case, downstream, check)


@if_released_is_judged
@needs(list_language_specs)
@reported
def test_languages(released: StudyResults, evidence: Evidence) -> None:
    title = "The released 128k files' excess tokens over BPE in each language, in percent"
    evidence.table("languages", title, table := language_gaps.build_language_table(released))
    for row in table.query("files == 'multilingual' and TopDownComp < 0").itertuples():
        papers = get_paper_difference(BpbComparison("bpe", "topdowncomp", row.language, MIX))
        evidence.highlight(
            REVERSAL_TEMPLATE, language=row.language, saved=-row.TopDownComp, papers=papers
        )


def list_retrained_cases(profile: Profile) -> list[Comparison]:
    return list_mix_comparisons(profile, profile.max_vocab_size)


@if_released_is_judged
@needs(lambda profile: [token_gaps.list_orders_by_text(profile), list_retrained_cases(profile)])
@reported
def test_retrained_checks(retrained: StudyResults, evidence: Evidence) -> None:
    require_all_languages(retrained.study)
    measure = partial(language_gaps.compute_retrained_growth, retrained)
    checks = [
        UnjudgedCheck(f"tokens-{METHOD_NAMES[method]}", GROWTH_RULE, partial(measure, method))
        for method in TOP_DOWN_METHODS
    ]
    checks += list_retrained_bpb_checks(retrained, list_retrained_cases(retrained.study.profile))
    report_retrained_checks(evidence, checks)


@needs(token_gaps.list_orders_by_text)
@reported
def test_excess_at_equal_size(retrained: StudyResults, evidence: Evidence) -> None:
    size = retrained.study.profile.max_vocab_size
    title = Phrase("Retrained at {size:k}: excess tokens over BPE, in percent", size=size)
    note = "The excess also depends on the amount of text, so the checks compare equal amounts."
    evidence.table("excess", title, token_gaps.build_excess_table(retrained), note=note)


def list_released_arms(profile: Profile) -> list[Arm]:
    models = profile.list_ngram_models(MIX) if profile.judges_released_mix else []
    return list_arms(profile.with_released_ngrams(), MIX, models)


@if_released_is_judged
@needs(list_released_arms)
@reported
def test_released_models(downstream: StudyResults) -> None:
    require_all_languages(downstream.study)
    profile = downstream.study.profile.with_released_ngrams()
    report_mix_models(downstream, profile, profile.list_ngram_models(MIX), "released-")


def list_multilingual_models(profile: Profile) -> list[str]:
    return profile.list_trained_models(MIX) + profile.list_ngram_models(MIX)


@needs(lambda profile: list_arms(profile, MIX, list_multilingual_models(profile)))
@reported
def test_models(downstream: StudyResults, evidence: Evidence) -> None:
    profile = downstream.study.profile
    report_mix_models(downstream, profile, list_multilingual_models(profile))
    curves = model_tables.build_loss_curve_table(downstream, MIX)
    plot = create_loss_plot("multilingual-loss-curves")
    evidence.table("loss-curves", "Training loss on the mix", curves, plot=plot)
