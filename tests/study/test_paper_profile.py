"""The `paper` profile's own paths, scaled down: rebuilt splits, and existing checkpoints."""

import math
import shutil

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from fixtures.study import PROFILE_DIRECTORY
from tests import small_project
from tests.reference import count_tokens_with_library
from tests.texts import RELEASED_RECIPES, count_documents, train_to_size
from tests.upstream import write_fineweb_parquet
from tokclaims.study.arguments import Options
from tokclaims.study.profile_files import load_profile
from tokclaims.study.study_run import StudyRun
from tokclaims.tokenisers.methods import MAIN_METHODS

SPLITS = "".join(
    f'{code} = {{ language = "{code}", tokens = 9000, minimum_tokens = 5, '
    f"extra_tokens = {2000 * (code == 'eng')}, expected_documents = [1, 999] }}\n"
    for code in small_project.LANGUAGES
)
PROFILE = f"""
extends = "paper"
small_size = 400
large_sizes = [500]
corpus_shares = [1]
released.windows = [{small_project.WINDOW_TEMPLATE.format(0, 10)}]
mix.for_tokenisers = 0.5

[text]
{SPLITS}
[models]
300M = false
500M = false
1B = false
1B-multilingual = false

[models.100M]
device = "cpu"
hidden = 16
layers = 1
intermediate = 32
heads = 2
kv_heads = 1
context = 32
batch = 2
micro_batch = 1
steps = 3
warmup_steps = 1
decay_steps = 1
vocab_sizes = [400]
precision = "float32"
scoring = {{ window = 32, stride = 8, precision = "float32" }}
"""


@pytest.fixture(scope="module")
def mirror(tmp_path_factory, fakes_directory):
    directory = shutil.copytree(
        fakes_directory, tmp_path_factory.mktemp("mirror"), dirs_exist_ok=True
    )
    for code, name in zip(
        small_project.LANGUAGES[1:], ("deu_Latn", "spa_Latn", "tur_Latn", "cmn_Hani"), strict=True
    ):
        texts = small_project.apply_substitution_cipher(small_project.get_paragraphs(0, 12), code)
        write_fineweb_parquet(directory / f"fineweb-2/data/{name}/train/000_00000.parquet", texts)
    word_level = Tokenizer(models.WordLevel({"?": 0}, "?"))
    word_level.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    (directory / "gpt2").mkdir()
    word_level.save(str(directory / "gpt2/tokenizer.json"))
    return str(directory)


def test_every_model_has_the_settings_of_the_authors_code():
    trained_models = load_profile("paper", PROFILE_DIRECTORY)[1].trained_models
    assert len(trained_models) == 5
    for name, model in trained_models.items():
        spec = model.spec
        assert spec.initial_std == (1 / 24 if name == "100M" else 0.02)
        assert (spec.embedding_weight_decay, spec.norm_epsilon, spec.shuffle) == (0, 1e-5, "corpus")
        assert (model.scoring.window - 1, model.scoring.stride) == (2048, 512)


def test_on_the_authors_splits_the_paper_scale_checks_are_tested(mirror, tmp_path):
    only = [
        "table5",
        "table1_full_size",
        "search_dominates",
        "vocabularies_cluster",
        "multilingual",
    ]
    only += ["merge_dynamics", "objective_at_small_vocabulary"]
    project = small_project.Project(tmp_path, PROFILE, only, TOKCLAIMS_MIRROR=mirror)
    project.run_claims()
    untested = {
        (c["id"], k["id"])
        for c in project.read_report()["claims"]
        for k in c["checks"]
        if k["outcome"] == "untested"
    }
    standard = ["bpb[at-paper-scale]", "bpb[at-paper-scale-uncontradicted]"]
    assert untested == {("multilingual", name) for name in standard}  # its model was removed
    assert [
        check["id"] for check in project.read_claim_entry("search-dominates")["checks"]
    ] == standard
    assert "the authors' test documents, rebuilt" in project.read_claim_entry("table5")["boundary"]


def test_existing_checkpoints_are_judged_in_place_of_training(mirror, tmp_path, monkeypatch):
    from transformers import LlamaConfig, LlamaForCausalLM

    profile = (
        PROFILE + 'complete_seed = false\nseeds = [42]\ncheckpoint = "saved/{method}-{size}"\n'
    )
    project = small_project.Project(
        tmp_path, profile, ["bottom_up_lower_bpb"], TOKCLAIMS_MIRROR=mirror
    )
    config = LlamaConfig(
        vocab_size=400,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        eos_token_id=0,
    )
    for method in MAIN_METHODS:
        model = LlamaForCausalLM(config)
        model.lm_head.weight.data.zero_()  # every token is then equally likely
        model.save_pretrained(directory := tmp_path / f"saved/{method}-400")
        (directory / "tokenizer.json").write_bytes(
            train_to_size(
                RELEASED_RECIPES[method], count_documents(small_project.get_paragraphs(0, 5)), 400
            ).data
        )
    project.run_claims()
    claim = project.read_claim_entry("bottom-up-lower-bpb")
    assert claim["boundary"].startswith("Existing checkpoints")
    assert [check["outcome"] == "untested" for check in claim["checks"]] == [False, True]
    scores = project.read_table_rows("bottom-up-lower-bpb", "scores")
    assert len(scores) == 4
    # Each token but a document's first costs log2(400) bits, and all the bytes count.
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    study = StudyRun(Options(str(tmp_path / "mini.toml")), PROFILE_DIRECTORY)
    documents = list(study.corpus("eng").held_out.iter_documents())
    for row, method in zip(scores, MAIN_METHODS, strict=True):
        tokeniser = Tokenizer.from_file(str(tmp_path / f"saved/{method}-400/tokenizer.json"))
        tokens = count_tokens_with_library(tokeniser, documents).total() - len(documents)
        expected = math.log2(400) * tokens / len("".join(documents).encode())
        assert row["bits_per_byte"] == pytest.approx(expected, rel=1e-6)
