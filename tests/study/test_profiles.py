import gzip

import pandas as pd
import pytest

from claims.printed import METHODS_BY_NAME, rows
from claims.shared import get_bpb_rule, get_paper_difference
from claims.test_minimal_pairs import RULE
from fixtures.study import PROFILE_DIRECTORY
from tokclaims.analysis import bits_per_byte
from tokclaims.analysis.bits_per_byte import list_arms
from tokclaims.analysis.minimal_pairs import compute_unopposed_win_percent
from tokclaims.errors import InputError, Unavailable
from tokclaims.metrics.intervals import compute_paired_t_interval
from tokclaims.study.arguments import Options
from tokclaims.study.profile_files import load_profile
from tokclaims.study.study_run import StudyRun
from tokclaims.verdicts import Interval, Measurement


@pytest.fixture
def load(tmp_path):
    def load(text, name="own.toml"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return load_profile(str(tmp_path / name), PROFILE_DIRECTORY)[1]

    return load


def test_the_gru_is_the_earlier_replications():
    gru = load_profile("quick", PROFILE_DIRECTORY)[1].models["gru"]
    assert (gru.spec.parameters(*gru.vocab_sizes), len(gru.seeds), gru.spec.steps, gru.slices) == (
        1_315_842,
        5,
        160,
        5,
    )


def test_the_paper_profile_has_table_4():
    profile = load_profile("paper", PROFILE_DIRECTORY)[1]
    assert profile.uses_authors_splits
    for row in rows("table4_architectures"):
        keys = ("hidden", "intermediate", "heads", "kv_heads", "layers")
        assert [getattr(profile.models[row["model"]].spec, key) for key in keys] == [
            int(row[key]) for key in keys
        ]


def test_table1s_windows_are_disjoint():
    released = load_profile("gpu", PROFILE_DIRECTORY)[1].released
    spans = [range(w.skip, w.skip + w.documents) for w in (*released.windows, released.full_size)]
    assert list(map(len, spans)) == [2000] * 5 + [47_384]
    assert len(set().union(*spans)) == sum(map(len, spans))


def test_a_profile_saved_on_windows_is_the_same(load):
    clean = 'extends = "quick"\nsmall_size = 500\n'
    assert load("\ufeff\r\n" + clean.replace("\n", "\r\n\r\n"), "Mon profil é.TOML") == load(clean)


def test_a_profile_extends_a_file_beside_it(load):
    load('extends = "standard"\nsmall_size = 500', "base.toml")
    profile = load(
        'extends = "base.toml"\n[models]\ngru = false\nllama.seeds = [1]\n'
        '[models.wide]\nlike = "llama"\nhidden = 256'
    )
    assert (profile.small_size, profile.list_trained_models("main")) == (
        500,
        ["llama", "llama-equal-text", "wide"],
    )
    assert profile.models["wide"].seeds == (1,)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smal_size = 500", "smal_size: no such key here (did you mean small_size?)"),
        ("models.gru.seed = [1]", "models.gru.seed: no such key here (did you mean seeds?)"),
        ("models.gru.seeds = [1, 1, 1]", "models.gru.seeds: a value is repeated"),
        ("small_size = 100", "small_size: Input should be greater than or equal to 258"),
        ("small_size = 16000", "small_size must be below"),
        ('text.eng = "wikipedia"', "text.eng: Input should be 'sotu'"),
        ("models.gru.scoring.window = 999", "scoring.window must not exceed"),
        ('models.gru.checkpoint = "org/{name}"', "checkpoint may hold"),
        ('models.new.like = "old"', "name a model that comes before it"),
        ('models.gru.architecture = "rnn"', "models.gru: architecture must be one of: gru, llama"),
        ("models.5-gram.seeds = [1]", "models.5-gram.seeds: no such key here"),
        ('judged_model = "5-gram"', "judged_model must name"),
        ('reading.text_colum = "a"', "did you mean text_column?"),
        ("models.gru.heads = 2", "models.gru.heads: no such key here"),
        ("mix.shares.eng = 0.5", "mix.shares must name each"),
        ("small_size = ", "line 2"),
        (f"models.gru.steps = {10**400}", "models.gru.steps: give a number below"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(load, text, message):
    with pytest.raises(InputError, match=r"own\.toml") as caught:
        load(f'extends = "quick"\n{text}\n')
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [('extends = "own.toml"', "extends itself"), ('extends = "quick"'.encode("utf-16"), "UTF-8")],
)
def test_an_unreadable_profile_is_refused(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (["My Texts é/"], "quick-My-Texts-é"),
        (["a.b.JSONL.gz"], "quick-a.b"),
        (["tur=a.txt", "eng=wiki/"], "quick-wiki"),
        (["caf\udce9.txt"], "quick-caf-udce9"),
        (["a.txt", "b.txt"], "quick-a+1"),
        (["wiki/../wiki/."], "quick-wiki"),
    ],
)
def test_own_text_gets_a_study_of_its_own(arguments, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in (
        "My Texts é/1.txt",
        "wiki/1.txt",
        "a.b.JSONL.gz",
        "a.txt",
        "b.txt",
        "caf\udce9.txt",
    ):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).write_bytes(gzip.compress(b"text"))
    assert StudyRun(Options(corpus=arguments), PROFILE_DIRECTORY).name == name


@pytest.mark.parametrize(
    "pairs", [bits_per_byte.OBJECTIVE_MATCHED_PAIRS, bits_per_byte.OBJECTIVE_CROSSED_PAIRS]
)
def test_the_papers_own_table_2_passes_its_standard(pairs):
    table = {
        (r["model"], r["vocab"], METHODS_BY_NAME[r["tokeniser"]]): r
        for r in rows("table2_downstream_english")
    }
    seeds = {
        METHODS_BY_NAME[r["tokeniser"]]: [float(r[f"seed{n}"]) for n in (42, 43, 44)]
        for r in rows("table10_seeds_1b")
    }
    means, intervals = [], []
    for low, high in pairs:
        intervals.append(
            compute_paired_t_interval([b - a for a, b in zip(seeds[low], seeds[high], strict=True)])
        )
        for model, vocab in dict.fromkeys(key[:2] for key in table):
            a, b = table[model, vocab, low], table[model, vocab, high]
            means.append(mean := float(b["bpb"]) - float(a["bpb"]))
            if a["bpb_sd"]:  # the narrowest interval that these deviations allow
                margin = 4.303 * abs(float(a["bpb_sd"]) - float(b["bpb_sd"])) / 3**0.5
                intervals.append(Interval(mean, mean - margin, mean + margin))
    signs, uncontradicted = (
        get_bpb_rule(case([]))
        for case in (bits_per_byte.SignAgreement, bits_per_byte.ContradictionCount)
    )
    assert len(means) == 20
    assert signs.holds(Measurement.from_value(bits_per_byte.compute_positive_percent(means)))
    assert uncontradicted.holds(
        Measurement.from_value(bits_per_byte.count_contradictions(intervals))
    )
    assert not signs.holds(
        Measurement.from_value(bits_per_byte.compute_positive_percent([-1, -1, -1, *means[3:]]))
    )
    assert not uncontradicted.holds(
        Measurement.from_value(
            bits_per_byte.count_contradictions([*intervals, Interval(-2, -3, -1)])
        )
    )


def compute_share(intervals):
    return compute_unopposed_win_percent(
        pd.DataFrame(intervals), RULE.consistent_from, RULE.negligible_points
    )


UP, DOWN, WIDE, NEGLIGIBLE = (
    Interval(3, 2, 4),
    Interval(-3, -4, -2),
    Interval(0, -3, 3),
    Interval(0.5, 0.1, 1),
)


@pytest.mark.parametrize(
    ("intervals", "held"),
    [
        ([UP] * 9 + [DOWN], True),
        ([NEGLIGIBLE] * 4, True),
        ([UP, UP, UP, WIDE], False),
        ([DOWN] * 2, False),
    ],
)
def test_minimal_pairs_rule(intervals, held):
    assert RULE.holds(Measurement.from_value(compute_share(intervals))) is held


@pytest.mark.parametrize("intervals", [[WIDE], [UP, UP, WIDE]])
def test_minimal_pairs_are_otherwise_untested(intervals):
    with pytest.raises(Unavailable, match="clearer result"):
        compute_share(intervals)


def list_judged_models(cases):
    return {arm.model for case in cases[:-1] for arm in case.arms}


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("", "llama"),
        ("models.llama = false", "gru"),
        ('judged_model = "gru-plain"', "gru-plain"),
        ('models.wide = { like = "llama", hidden = 256 }', "wide"),
        ('models.wide = { variant_of = "llama", hidden = 256 }', "llama"),
    ],
)
def test_which_model_is_judged(load, text, model):
    profile = load(f'extends = "standard"\n{text}')
    assert list_judged_models(
        bits_per_byte.list_judged_comparisons(profile, bits_per_byte.OBJECTIVE_MATCHED_PAIRS)
    ) == {model}


@pytest.mark.parametrize(("sizes", "model"), [([8000], "5-gram"), ([8000, 128000], "llama")])
def test_the_mix_is_judged_at_the_largest_vocabulary(load, sizes, model):
    cases = bits_per_byte.list_multilingual_comparisons(
        load(f'extends = "standard"\nmodels.llama.vocab_sizes = {sizes}')
    )
    assert list_judged_models(cases) == {model}
    assert [case.arms[0].tokeniser.vocab_size for case in cases[:-1]] == [128_000] * 10


def test_variants_go_with_their_model_and_keep_its_seeds(load):
    assert list(load('extends = "quick"\nmodels.5-gram = false').models) == ["gru"]
    profile = load('extends = "standard"')
    equal_text = list_arms(profile, models=["llama-equal-text"])
    assert len(equal_text) == 6
    assert profile.models["llama-equal-text"].seeds == profile.models["llama"].seeds
    assert "gru-plain" not in load('extends = "quick"').models


def test_the_papers_difference_stands_beside_each_comparison(load):
    profile = load('extends = "standard"')
    english = [get_paper_difference(case) for case in bits_per_byte.list_ngram_comparisons(profile)]
    assert english == [0.0014, 0.0104, 0.0002, 0.0067, 0.0034, 0.0149]
    assert get_paper_difference(bits_per_byte.list_multilingual_comparisons(profile)[-2]) == 0.1139
