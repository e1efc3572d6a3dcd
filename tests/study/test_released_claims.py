"""The claims that are judged on the released files, against the `tokenizers` library."""

import json
import shutil
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from tokenizers import Tokenizer

from claims.printed import EXAMPLES, METHODS_BY_NAME
from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tests.fake_catalogue import DIRECTORY_VARIABLE
from tests.models.kneser_ney_reference import ReferenceKneserNey
from tests.reference import count_tokens_with_library, pretokenise_with_library
from tests.study.test_side_tables import count_held_out_tokens, get_splits, train_tokeniser
from tokclaims.analysis.bits_per_byte import list_multilingual_comparisons
from tokclaims.analysis.example_counts import compute_count_margin
from tokclaims.study.arguments import Options
from tokclaims.study.evaluation_texts import describe_training_overlap
from tokclaims.study.profile_files import load_profile
from tokclaims.study.study_run import StudyRun

ORDERING_CHECK_COUNTS = {  # released, and retrained at the small study's two sizes
    "objective-at-small-vocabulary": (8, 8),
    "search-at-large-vocabulary": (16, 8),
    "likelihood-concentrates": (24, 16),
    "vocabularies-cluster": (8, 8),
    "merge-dynamics": (12 + 3, 3),
}
WINDOW = 'released.windows = [{{ source = "{}", file = "a.parquet", {} }}]'


def load_fake(directory, name, size):
    path = small_project.get_released_path(directory, METHODS_BY_NAME[name], size)
    return Tokenizer.from_file(str(path))


def compute_excess(directory, names, size, documents):
    first, second = (
        count_tokens_with_library(load_fake(directory, name, size), documents).total()
        for name in names
    )
    return 100 * (first / second - 1)


def get_window_documents():
    documents = small_project.get_paragraphs(20, 26)
    return documents[:10] + documents[20:30]


def read_checks(project, claim):
    return {check["id"]: check for check in project.read_claim_entry(claim)["checks"]}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", False),
        ("released.windows = []", False),
        (WINDOW.format("fineweb-edu", "documents = 4999"), False),
        (WINDOW.format("fineweb-edu", "documents = 5000"), True),
        (WINDOW.format("fineweb-2", "documents = 5000"), False),
        (WINDOW.format("fineweb-edu", "megabytes = 24"), False),
        (WINDOW.format("fineweb-edu", "megabytes = 25"), True),
    ],
)
def test_released_files_are_judged_only_with_enough_fineweb_edu(settings, expected, tmp_path):
    (path := tmp_path / "mine.toml").write_text(f'extends = "quick"\n{settings}')
    assert load_profile(str(path), PROFILE_DIRECTORY)[1].judges_released_files is expected


@pytest.mark.parametrize("claim", ORDERING_CHECK_COUNTS)
def test_an_ordering_rests_on_the_released_files_alone(full_study, claim):
    entry = full_study.read_claim_entry(claim)
    retrained_rows = full_study.read_table_rows(claim, "retrained-checks")
    assert (len(entry["checks"]), len(retrained_rows)) == ORDERING_CHECK_COUNTS[claim]
    assert not any("paper_scale" in check["id"] for check in entry["checks"])
    assert entry["boundary"].startswith("The authors' released tokenisers")
    assert "retrained" not in entry["boundary"]


def test_released_and_retrained_margins_match_the_library(full_study):
    claim = "search-at-large-vocabulary"
    check = read_checks(full_study, claim)["lead[32k-tokens-BPE-32k-below-UnigramLM-32k]"]
    assert check["measured"] == pytest.approx(
        compute_excess(
            full_study.mirror_directory, ["UnigramLM", "BPE"], "32k", get_window_documents()
        )
    )
    rows = {row["check"]: row for row in full_study.read_table_rows(claim, "retrained-checks")}
    unigram, bpe = (
        sum(count_held_out_tokens(train_tokeniser(name, 700))) for name in ("UnigramLM", "BPE")
    )
    row = rows["700-tokens-BPE-below-UnigramLM"]
    assert row["measured"] == pytest.approx(100 * (unigram / bpe - 1))
    assert all((row["outcome"] == "held") == (row["measured"] > 0) for row in rows.values())


def test_ngrams_are_judged_on_the_released_files_at_three_sizes(full_study):
    checks = read_checks(full_study, "ngram-bits-per-byte")
    assert (len(checks), checks["at_paper_scale"]["outcome"]) == (7, "untested")
    file = load_fake(full_study.mirror_directory, "TopDownComp", "32k")
    training, held_out = ([file.encode(text).ids for text in side] for side in get_splits())
    reference = ReferenceKneserNey(training, file.get_vocab_size(), 5)
    bits = -sum(
        np.log2(reference.compute_document_probabilities(ids)[:-1]).sum() for ids in held_out
    )
    actual = checks["bpb[5-gram-32k-BPE-below-TopDownComp]"]["fields"]["higher"]
    assert actual == pytest.approx(bits / len("".join(get_splits()[1]).encode()))
    assert len(full_study.read_table_rows("ngram-bits-per-byte", "retrained-checks")) == 4


def test_multilingual_tokens_are_counted_on_equal_bytes_of_each_language(full_study, monkeypatch):
    monkeypatch.chdir(full_study.directory)
    for name, value in full_study.environment.items():
        monkeypatch.setenv(name, value)
    study = StudyRun(Options("mini.toml", corpus=full_study.options[1::2]), PROFILE_DIRECTORY)
    documents = list(study.get_held_out_text("mix").iter_documents())
    english = [text for text in documents if text in get_splits()[1]]
    names = "UnigramLM", "BPE"
    mixed = compute_excess(full_study.mirror_directory, names, "multi-128k", documents)
    alone = compute_excess(full_study.mirror_directory, names, "128k", english)
    check = read_checks(full_study, "multilingual")["excess_tokens_grow[UnigramLM]"]
    assert check["fields"] == pytest.approx({"mixed": mixed, "alone": alone})
    rows = full_study.read_table_rows("multilingual", "languages")
    assert [row["language"] for row in rows] == [*small_project.LANGUAGES, "eng"]
    assert rows[0]["UnigramLM"] == pytest.approx(
        compute_excess(full_study.mirror_directory, names, "multi-128k", english)
    )
    assert len(full_study.read_table_rows("multilingual", "retrained-checks")) == 12


def test_the_multilingual_profile_judges_a_5_gram_on_the_released_files():
    profile = load_profile("multilingual", PROFILE_DIRECTORY)[1]
    *cases, _ = list_multilingual_comparisons(profile)
    arms = {(arm.model, str(arm.tokeniser)) for case in cases for arm in case.arms}
    names = "BPE", "TopDownComp", "BottomUpLL", "UnigramLM"
    assert arms == {("5-gram", f"{name}-multi-128k") for name in names}
    assert (len(cases), profile.trained_models) == (10, {})


def test_swaps_are_chosen_on_even_documents_and_counted_on_odd_ones(full_study):
    documents = get_window_documents()
    file = load_fake(full_study.mirror_directory, "TopDownComp", "128k")
    pretokens = Counter(word for text in documents[::2] for word in pretokenise_with_library(text))
    savings = {
        word: count * (len(file.model.tokenize(word)) - 1)
        for word, count in pretokens.items()
        if len(word) <= 16
    }
    best = sorted(savings, key=lambda word: (-savings[word], word.replace("Ġ", " ")))[:10]
    used_ids = count_tokens_with_library(file, documents[::2])
    content = json.loads(file.to_str())
    entries = content["model"]["vocab"]
    unused = [entry for n, entry in enumerate(entries) if n not in used_ids and entry[0][1:]]
    for entry, word in zip(reversed(unused), best, strict=False):
        entry[0] = word
    swapped, bpe = (
        count_tokens_with_library(tokeniser, documents[1::2]).total()
        for tokeniser in (
            Tokenizer.from_str(json.dumps(content)),
            load_fake(full_study.mirror_directory, "BPE", "128k"),
        )
    )
    rows = full_study.read_table_rows("seed-in-released-files", "swaps")
    (row,) = [row for row in rows if (row["top_down"], row["swaps"]) == ("TopDownComp", 10)]
    assert row["gap"] == pytest.approx(100 * (swapped / bpe - 1))
    rows = full_study.read_table_rows("seed-in-released-files", "ngrams")
    assert len(rows) == 2 * 4 * 3
    assert all((row["swaps"] > 0) <= row["top_down"].endswith("swapped") for row in rows)


def test_qualitative_examples_match_the_library(full_study):
    names = list(METHODS_BY_NAME)[:5]
    files = {name: load_fake(full_study.mirror_directory, name, "128k") for name in names}
    checks = read_checks(full_study, "qualitative-examples")
    (sql,) = [example for example in EXAMPLES if example.startswith("SELECT")]
    bpe_count, *other_counts = (len(file.encode(sql)) for file in files.values())
    assert checks["fewest_tokens[SQL-BPE]"]["measured"] == min(other_counts) - bpe_count
    vocabularies = [set(file.get_vocab()) for file in files.values()]
    exclusive_counts = [
        len(vocabulary.difference(*vocabularies[:index], *vocabularies[index + 1 :]))
        for index, vocabulary in enumerate(vocabularies)
    ]
    expected = exclusive_counts[4] - max(exclusive_counts[:3])
    assert checks["exclusive_entries[UnigramLM]"]["measured"] == expected


@pytest.mark.parametrize(
    ("count", "margin", "detail"), [(3, 0, "a tie: A 3, C 3"), (4, -1, "A 4, C 3")]
)
def test_a_tie_is_marked(count, margin, detail):
    actual = compute_count_margin({"A": count, "B": 9, "C": 3}, ["A"], ["B", "C"])
    assert (actual.value, str(actual.detail)) == (margin, detail)


def test_a_clone_without_fineweb_edu_is_shown_on_the_users_text(fakes_directory, tmp_path):
    clone = shutil.copytree(fakes_directory / "released", tmp_path / "fakes/released")
    path = small_project.get_released_path(clone.parent, "bpe", "8k")
    content = json.loads(path.read_bytes())
    content["model"]["vocab"]["<no ;>"] = content["model"]["vocab"].pop(";")
    path.write_text(json.dumps(content))
    only = ["table1", "search_at_large_vocabulary", "seed_in_released_files", "multilingual"]
    project = small_project.Project(
        tmp_path,
        small_project.TOKENISERS_ONLY_PROFILE,
        only,
        **{DIRECTORY_VARIABLE: str(clone.parent)},
    )
    documents = small_project.get_paragraphs(30, 31)
    small_project.write_jsonl(tmp_path / "scored.jsonl", documents)
    project.run_claims("--corpus=text.jsonl", "--held-out=scored.jsonl", f"--released-dir={clone}")

    assert project.read_claim_entry("table1")["verdict"] == "Could not test"
    rows = {
        (row["vocab"], row["tokeniser"], row["column"]): row
        for row in project.read_table_rows("table1", "own-text")
    }
    token_count = count_tokens_with_library(Tokenizer.from_file(str(path)), documents).total()
    row = rows["8k", "BPE", "bytes_per_token"]
    assert (len(rows), row["paper"]) == (96, "3.844")
    assert row["measured"] == pytest.approx(len("".join(documents).encode()) / token_count)
    (dropped,) = project.read_table_rows("table1", "own-text-dropped")
    assert (dropped["bytes"], dropped["occurrences"]) == ("';'", "".join(documents).count(";"))

    ordering = project.read_claim_entry("search-at-large-vocabulary")
    assert ordering["boundary"].startswith("Retrained on")
    assert ordering["checks"][-1]["id"] == "at_paper_scale"
    for claim, profile in [
        ("search-at-large-vocabulary", "replication-short"),
        ("seed-in-released-files", "replication-short"),
        ("multilingual", "multilingual"),
    ]:
        remedy = project.read_claim_entry(claim)["missing"][0]["remedy"]
        assert f"tokclaims run {claim} --profile {profile} " in remedy


@pytest.mark.parametrize(
    ("file", "has_overlap"),
    [
        ("sample/10BT/000_00000.parquet", True),
        ("data/CC-MAIN-2013-20/train-00000-of-00014.parquet", True),
        ("data/CC-MAIN-2013-20/train-00013-of-00014.parquet", False),
    ],
)
def test_the_boundary_names_an_overlap_with_the_authors_text(file, has_overlap, tmp_path):
    window = f'{{ source = "fineweb-edu", file = "{file}", documents = 9 }}'
    (path := tmp_path / "mine.toml").write_text(f'extends = "quick"\ntext.eng = {window}')
    study = StudyRun(Options(str(path)), PROFILE_DIRECTORY)
    text = SimpleNamespace(size=16_000_000)
    study.list_corpora = lambda _: [SimpleNamespace(train=text, held_out=text)]
    phrases = describe_training_overlap(study, "main")
    assert [str(phrase).endswith("at most 0.4%") for phrase in phrases] == [True] * has_overlap
