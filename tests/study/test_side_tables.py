"""The values in the side tables and figures, against arithmetic that shares no code with them."""

import json
from collections import Counter
from functools import cache

import matplotlib.figure
import numpy as np
import pytest
import scipy.stats
from tokenizers import Tokenizer

from claims import shared
from claims.printed import EXAMPLES
from fixtures.study import pytest_claims_render
from tests import small_project
from tests.data.test_splits import collect_by_rank
from tests.models.kneser_ney_reference import ReferenceKneserNey
from tests.reference import (
    compute_metrics_with_library,
    count_tokens_with_library,
    pretokenise_with_library,
)
from tests.texts import count_documents, train_to_size
from tokclaims.analysis.token_gaps import get_leading_search
from tokclaims.data.documents import iter_document_batches
from tokclaims.data.splits import SplitLimits, split_corpus
from tokclaims.study.retrained import order

METHODS = {
    "BPE": "bpe",
    "BottomUpLL": "bottomupll",
    "BottomUpLL-approx": "bottomupll-approx",
    "TopDownComp": "topdowncomp",
    "UnigramLM": "unigramlm",
}


def take_first_bytes(texts, size):
    starts = np.cumsum([0, *(len(text.encode()) for text in texts)])
    return texts[: np.searchsorted(starts, size)]


def count_megabytes(texts):
    return len("".join(texts).encode()) / 1e6


@cache
def get_splits():
    texts = map(str.encode, take_first_bytes(small_project.get_paragraphs(0, 20), 100_000))
    batches = list(iter_document_batches(texts))
    splits = split_corpus(lambda: batches, SplitLimits(0.3, 1e9, 1e9), collect_by_rank)
    return [[text.decode() for text in side] for side in splits[:2]]


def get_training_text(share=1):
    return take_first_bytes(get_splits()[0], share * len("".join(get_splits()[0]).encode()))


@cache
def train_tokeniser(name, size, seed="branching", share=1, **choices):
    recipe = order(METHODS[name], int(size), seed).but(**choices).recipe
    return Tokenizer.from_buffer(
        train_to_size(recipe, count_documents(get_training_text(share)), int(size))[0]
    )


def count_held_out_tokens(tokeniser):
    return sorted(count_tokens_with_library(tokeniser, get_splits()[1]).values(), reverse=True)


def compute_overlap(tokeniser_a, tokeniser_b):
    return (
        100
        * len(tokeniser_a.get_vocab().keys() & tokeniser_b.get_vocab().keys())
        / tokeniser_a.get_vocab_size()
    )


def filter_english_rows(rows):
    return [row for row in rows if row["text"] == "FineWeb-Edu"]


def test_seed_gaps(full_study):
    measures = {
        "tokens": sum,
        "log_likelihood_bits": lambda counts: sum(counts) * scipy.stats.entropy(counts, base=2),
    }
    shares = {count_megabytes(get_training_text(share)): share for share in (0.5, 1)}
    rows = filter_english_rows(full_study.read_table_rows("seed-vocabulary", "gaps"))
    assert len(rows) == 16
    for row in rows:
        share, measure = shares[row["training_mb"]], measures[row["measure"]]
        baseline, gaps = train_tokeniser(row["bottom_up"], row["vocab"], share=share), []
        for seed in ("branching", "complete"):
            candidate = train_tokeniser(row["top_down"], row["vocab"], seed, share)
            gaps.append(
                100
                * (
                    measure(count_held_out_tokens(candidate))
                    / measure(count_held_out_tokens(baseline))
                    - 1
                )
            )
            assert row[f"{seed}_gap"] == pytest.approx(gaps[-1])
            assert row[f"{seed}_overlap"] == pytest.approx(compute_overlap(candidate, baseline))
        closed = pytest.approx(100 - 100 * gaps[1] / gaps[0]) if gaps[0] >= 1 else None
        assert row["closed_pct"] == closed


def test_gaps_under_each_order_of_ties(full_study):
    rows = filter_english_rows(full_study.read_table_rows("seed-vocabulary", "ties"))
    for row, baseline in zip(rows, ("BPE", "BottomUpLL"), strict=True):
        for ties, column in (("earlier", "gap"), ("later", "gap_with_ties_reversed")):
            candidate = sum(
                count_held_out_tokens(train_tokeniser(row["top_down"], 700, "complete", ties=ties))
            )
            assert row[column] == pytest.approx(
                100 * (candidate / sum(count_held_out_tokens(train_tokeniser(baseline, 700))) - 1)
            )
    assert rows[0]["gap"] != rows[0]["gap_with_ties_reversed"]


@pytest.mark.parametrize(
    ("gaps", "leads"),
    [
        ((-0.5, -0.7), "top-down"),
        ((0.3, 0.2), "bottom-up"),
        ((-0.3, -0.7), "neither"),
        ((0.5, -0.5), "neither"),
        ((0, 0), "neither"),
    ],
)
def test_a_lead_must_exceed_what_the_order_of_ties_moves(gaps, leads):
    assert get_leading_search(*gaps) == leads


def test_the_papers_gaps_are_shown_at_its_vocabulary_sizes(tmp_path, monkeypatch):
    relabelled_cells = [
        cell._replace(row=("400", cell.row[1])) if cell.row[0] == "8k" else cell
        for cell in shared.TABLE1_CELLS
    ]
    monkeypatch.setattr(shared, "TABLE1_CELLS", relabelled_cells)
    profile = "models.5-gram = false" + small_project.TOKENISERS_ONLY_PROFILE
    project = small_project.Project(tmp_path, profile, ["seed_vocabulary"])
    project.run_claims("--corpus=text.jsonl")
    rows = project.read_table_rows("seed-vocabulary", "gaps")
    printed = {(r["vocab"], r["top_down"]): r["paper"] for r in rows if r["measure"] == "tokens"}
    assert printed["400", "UnigramLM"] == pytest.approx(100 * (68444350 / 61170714 - 1))
    assert printed["700", "UnigramLM"] is None


def test_what_each_seed_lacks(full_study):
    pretokens = Counter(
        word for text in get_training_text() for word in pretokenise_with_library(text)
    )
    followers, occurrences = {}, Counter()
    for word, count in pretokens.items():
        for start in range(len(word)):
            for stop in range(start + 2, min(start + 16, len(word)) + 1):
                followers.setdefault(word[start:stop], set()).add(word[stop : stop + 1])
                occurrences[word[start:stop]] += count
    seeds = {
        "branching": {piece for piece, after in followers.items() if len(after) > 1},
        "complete": {piece for piece, count in occurrences.items() if count > 1},
    }
    row = filter_english_rows(full_study.read_table_rows("seed-vocabulary", "seeds"))[-1]
    missing = {}
    for seed, pieces in seeds.items():
        missing[seed] = Counter({w: n for w, n in pretokens.items() if w[1:] and w not in pieces})
        assert row[f"{seed}_pieces"] == 256 + len(pieces)
        assert row[f"{seed}_lacked_pct"] == pytest.approx(
            100 * missing[seed].total() / pretokens.total()
        )
    listed = filter_english_rows(full_study.read_table_rows("seed-vocabulary", "words"))
    assert [r["occurrences"] for r in listed] == [
        n for _, n in missing["branching"].most_common(15)
    ]
    assert all(pretokens[r["word"].replace(" ", "Ġ")] == r["occurrences"] for r in listed)


def test_table_1_of_the_retrained_tokenisers(full_study):
    rows = full_study.read_table_rows("table1", "retrained")
    assert len(rows) == 64
    for row in rows:
        expected = compute_metrics_with_library(
            train_tokeniser(row["tokeniser"], row["vocab"]), get_splits()[1]
        )
        printed = expected[row["column"]]
        half_unit = 0.501 / 10 ** len(printed.partition(".")[2])
        assert row["measured"] == pytest.approx(float(printed), abs=half_unit)


def test_overlaps_ranks_and_examples(full_study):
    rows = full_study.read_table_rows("vocabularies-cluster", "overlaps")
    assert len(rows) == 5
    for row in rows:
        candidate = train_tokeniser(row["tokeniser"], 700)
        assert [row[name] for name in METHODS] == [
            compute_overlap(candidate, train_tokeniser(n, 700)) for n in METHODS
        ]
    rows = full_study.read_table_rows("likelihood-concentrates", "rank-frequency")
    assert len({(row["vocab"], row["tokeniser"]) for row in rows}) == 8
    for row in rows[::7]:
        assert (
            row["count"]
            == count_held_out_tokens(train_tokeniser(row["tokeniser"], row["vocab"]))[
                row["rank"] - 1
            ]
        )
    rows = full_study.read_table_rows("overlaps-and-examples", "retrained-examples")
    assert len(rows) == 5 * len(EXAMPLES)
    for row in rows:
        assert row["tokens"] == len(train_tokeniser(row["tokeniser"], 700).encode(row["example"]))


def test_absorbed_tokens(full_study):
    rows = full_study.read_table_rows("merge-dynamics", "retrained")
    assert len(rows) == 3
    for row in rows:
        merges = json.loads(train_tokeniser(row["tokeniser"], 700).to_str())["model"]["merges"]
        absorbed = {part for merge in merges for part in merge if len(part) > 1}
        assert row["absorbed"] == len(absorbed)
        assert row["absorbed_pct"] == pytest.approx(100 * len(absorbed) / len(merges))


def test_both_ways_of_counting_self_pairs(full_study):
    rows = full_study.read_table_rows("self-pair-counting", "both-ways")[-2:]
    assert [row["tokeniser"] for row in rows] == ["BPE", "BottomUpLL"]
    for row in rows:
        code_variant = train_tokeniser(row["tokeniser"], row["vocab"])
        paper_variant = train_tokeniser(row["tokeniser"], row["vocab"], self_pairs="disjoint")
        assert (row["tokens_code"], row["tokens_paper"]) == (
            sum(count_held_out_tokens(code_variant)),
            sum(count_held_out_tokens(paper_variant)),
        )
        assert row["entries_changed_pct"] == pytest.approx(
            100 - compute_overlap(code_variant, paper_variant)
        )


def test_excess_tokens_in_the_first_language(full_study):
    row = full_study.read_table_rows("multilingual", "excess")[-1]
    assert row["training_mb"] == count_megabytes(get_training_text())
    for name in ("TopDownComp", "BottomUpLL", "UnigramLM"):
        ratio = sum(count_held_out_tokens(train_tokeniser(name, 700))) / sum(
            count_held_out_tokens(train_tokeniser("BPE", 700))
        )
        assert row[name] == pytest.approx(100 * (ratio - 1))


def test_scores_differences_and_effects(full_study):
    scores = {}
    for row in full_study.read_table_rows("bottom-up-lower-bpb", "scores"):
        seeds = np.array(row["by_seed"].split(), float)
        scores[row["model"], row["tokeniser"], row["seed_vocabulary"]] = seeds
        assert [row["bits_per_byte"], row["sd"]] == pytest.approx(
            [seeds.mean(), seeds.std(ddof=1)], abs=1e-4
        )
        candidate = train_tokeniser(row["tokeniser"], 400, row["seed_vocabulary"] or "branching")
        seen = count_tokens_with_library(candidate, get_training_text())
        *complete_documents, last = take_first_bytes(get_splits()[1], row["scored_bytes"])
        last = last.encode()[
            : row["scored_bytes"] - len("".join(complete_documents).encode())
        ].decode()
        scored = count_tokens_with_library(candidate, [*complete_documents, last])
        bits = sum(n * np.log2((seen.total() + 400) / (seen[t] + 1)) for t, n in scored.items())
        assert row["unigram_model"] == pytest.approx(bits / row["scored_bytes"], rel=1e-6)

    def assert_interval(row, values):
        interval = scipy.stats.ttest_1samp(values, 0).confidence_interval()
        assert [row["mean"], row["seeds_low"], row["seeds_high"]] == pytest.approx(
            [values.mean(), *interval], abs=1e-3
        )

    def get_seed_scores(name, row):
        key = row["model"], name
        return scores.get((*key, row["seed_vocabulary"]), scores.get((*key, "")))

    for claim in ("bottom-up-lower-bpb", "seed-vocabulary"):
        rows = full_study.read_table_rows(claim, "differences")
        assert sum(bool(row["seeds"]) for row in rows) == 8
        for row in rows:
            higher, lower = row["difference"].split(" - ")
            if row["seeds"]:
                assert_interval(row, get_seed_scores(higher, row) - get_seed_scores(lower, row))
    weights = {
        "search": [-0.5, -0.5, 0.5, 0.5],
        "objective": [-0.5, 0.5, -0.5, 0.5],
        "interaction": [1, -1, -1, 1],
    }
    rows = full_study.read_table_rows("search-dominates", "effects")
    assert len(rows) == 12
    for row in rows:
        arm_scores = [
            get_seed_scores(name, row) for name in ("BPE", "BottomUpLL", "TopDownComp", "UnigramLM")
        ]
        assert_interval(row, np.dot(weights[row["effect"]], arm_scores))


def test_figures_plot_the_values_of_their_tables(full_study, monkeypatch):
    plotted = set()

    def record_points(figure, *_, **__):
        for panel in figure.axes:
            plotted.update(tuple(point) for line in panel.lines for point in line.get_xydata())
            plotted.update(
                tuple(point) for dots in panel.collections for point in dots.get_offsets()
            )
            plotted.update(text.get_text() for text in panel.texts)

    monkeypatch.setattr(matplotlib.figure.Figure, "savefig", record_points)
    pytest_claims_render(full_study.read_report())

    def get_points(claim, table, x, y, **where):
        rows = [
            row for row in full_study.read_table_rows(claim, table) if where.items() <= row.items()
        ]
        assert rows
        return {(float(row[x]), row[y]) for row in rows}

    for seed in ("branching", "complete"):
        columns = "seed-vocabulary", "gaps", "training_mb", f"{seed}_gap"
        assert get_points(*columns, measure="tokens", vocab="700") <= plotted
        assert not get_points(*columns, measure="log_likelihood_bits") & plotted
    assert get_points("likelihood-concentrates", "rank-frequency", "rank", "count") <= plotted
    assert get_points("bottom-up-lower-bpb", "loss-curves", "step", "bits_per_byte") <= plotted
    assert (
        get_points("table1", "released", "paper", "measured", column="bytes_per_token") <= plotted
    )
    assert {
        f"{row['BPE']:.1f}"
        for row in full_study.read_table_rows("vocabularies-cluster", "overlaps")
    } <= plotted
    means = {
        row["mean"] for row in full_study.read_table_rows("bottom-up-lower-bpb", "differences")
    }
    assert means <= {point[0] for point in plotted}


def test_ngram_scores_equal_the_reference_on_the_librarys_ids(full_study):
    rows = full_study.read_table_rows("ngram-bits-per-byte", "scores")
    assert len(rows) == 4 * 2 * 6
    row = next(r for r in rows if (r["model"], r["tokeniser"]) == ("4-gram", "UnigramLM"))
    training, held_out = (
        [train_tokeniser("UnigramLM", 400).encode(t).ids for t in s] for s in get_splits()
    )
    reference = ReferenceKneserNey(training, 400, 4)
    bits = -sum(
        np.log2(reference.compute_document_probabilities(ids)[:-1]).sum() for ids in held_out
    )
    assert row["bits_per_byte"] == pytest.approx(
        bits / 1e6 / count_megabytes(get_splits()[1]), rel=1e-9
    )


def test_the_grid_of_seeds_and_the_shares_that_they_close(full_study):
    baselines, gaps = {"TopDownComp": "BPE", "UnigramLM": "BottomUpLL"}, {}
    for row in full_study.read_table_rows("seed-mechanism", "grid")[9:]:
        name, counts = row["top_down"], row["start_counts"] or None
        candidate = train_tokeniser(name, 700, row["candidates"], start_counts=counts)
        gaps[name, row["candidates"], counts] = row["gap"]
        assert row["gap"] == pytest.approx(
            100
            * (
                sum(count_held_out_tokens(candidate))
                / sum(count_held_out_tokens(train_tokeniser(baselines[name], 700)))
                - 1
            )
        )
    assert len(gaps) == 9
    checks = {
        c["id"]: c["measured"] for c in full_study.read_claim_entry("seed-mechanism")["checks"]
    }
    before, after = (gaps["TopDownComp", kind, None] for kind in ("branching", "branching+words"))
    assert checks["whole_words_close[TopDownComp]"] == pytest.approx(100 * (1 - after / before))
    before, after = (gaps["UnigramLM", kind, "distinct"] for kind in ("branching", "complete"))
    assert checks["distinct_counts_keep[UnigramLM]"] == pytest.approx(100 * after / before)
    assert checks["lifting_the_cap_closes[UnigramLM]"] is None


def test_the_authors_ablations_and_what_their_files_lack(full_study):
    def load_fake(name):
        return Tokenizer.from_file(
            str(small_project.get_released_path(full_study.mirror_directory, name, "128k"))
        )

    documents = small_project.get_paragraphs(20, 26)
    windows = documents[:10] + documents[20:30]
    *_, row = rows = full_study.read_table_rows("seed-in-released-files", "ablations")
    candidate, baseline = (
        count_tokens_with_library(load_fake(n), windows).total()
        for n in ("unigramlm_sentencepiece", "bottomupll")
    )
    assert (len(rows), row["tokens"]) == (4, candidate)
    assert row["gap"] == pytest.approx(100 * (candidate / baseline - 1))
    file = load_fake("topdowncomp")
    pretokens = Counter(w for text in windows for w, _ in file.pre_tokenizer.pre_tokenize_str(text))
    missing = [(w, n) for w, n in pretokens.most_common() if file.token_to_id(w) is None]
    rows = [
        r
        for r in full_study.read_table_rows("seed-in-released-files", "lacked")
        if r["file"] == "TopDownComp-128k"
    ]
    assert [row["occurrences"] for row in rows] == [n for _, n in missing[:15]]
    assert all((row["word"].replace(" ", "Ġ"), row["occurrences"]) in missing for row in rows)


def test_finer_rates_under_both_schedules(full_study):
    rows = [
        row
        for row in full_study.read_table_rows("top-down-approximations", "schedules")
        if (row["tokeniser"], row["rate_pct"]) == ("TopDownComp", "1")
    ]
    assert [row["schedule"] for row in rows] == ["excess", "vocabulary"]
    for row in rows:
        base, variant = (
            train_tokeniser("TopDownComp", 700, rate=rate, schedule=row["schedule"])
            for rate in ("10", "1")
        )
        assert row["overlap"] == pytest.approx(compute_overlap(variant, base)) == row["margin"] + 99


def test_released_rate_ablations_are_judged_in_place_of_retrained_ones(full_study):
    checks = {
        c["id"]: c["measured"]
        for c in full_study.read_claim_entry("top-down-approximations")["checks"]
    }
    assert [name for name in checks if name.startswith("overlap")] == [
        "overlap[UnigramLM-rate-1]",
        "overlap[TopDownComp-exact-cost]",
    ]
    base, variant, exact = (
        Tokenizer.from_file(
            str(small_project.get_released_path(full_study.mirror_directory, name, "128k"))
        )
        for name in ("topdowncomp", "topdowncomp_gradual_01", "topdowncomp_exact")
    )
    assert checks["released_overlap[TopDownComp-rate-1]"] == compute_overlap(variant, base) < 100
    documents = small_project.get_paragraphs(20, 26)
    tokens = [
        count_tokens_with_library(file, documents[:10] + documents[20:30]).total()
        for file in (exact, base)
    ]
    assert full_study.read_table_rows("top-down-approximations", "released")[-1] == {
        "file": "TopDownComp-exact-128k",
        "overlap": compute_overlap(exact, base),
        "tokens": tokens[0],
        "tokens_changed_pct": pytest.approx(100 * (tokens[0] / tokens[1] - 1)),
    }
