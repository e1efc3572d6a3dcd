import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer

from tests.models import reference
from tests.models.examples import BPE_TOKENISER, encode_texts, generate_documents, make_llama_spec
from tokclaims.data.sources.hub_models import locate_checkpoint
from tokclaims.errors import InputError, Unavailable
from tokclaims.metrics.intrinsic import compute_bits_per_byte
from tokclaims.models.pretrained import CHECKPOINT_FILE_PATTERNS, load_pretrained
from tokclaims.models.scoring import score_documents, score_pairs
from tokclaims.models.scoring_settings import Scoring

GPT2 = "openai-community/gpt2"
SIZES = {"vocab_size": 280, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def save_checkpoint(model, directory):
    model.save_pretrained(directory)
    truncating = Tokenizer.from_str(BPE_TOKENISER.to_str())
    truncating.enable_truncation(4)
    truncating.save(str(directory / "tokenizer.json"))
    return model.eval()


def build_tiny_gpt2():
    config = transformers.GPT2Config(**SIZES, bos_token_id=5, eos_token_id=5, initializer_range=0.5)
    return transformers.GPT2LMHeadModel(config)


@pytest.mark.parametrize(
    ("make", "end_of_text"),
    [(build_tiny_gpt2, 5), (lambda: reference.build_model(make_llama_spec(), 280, 0), 0)],
)
def test_a_local_checkpoint_scores_like_the_reference(make, end_of_text, tmp_path):
    reference_model = save_checkpoint(make(), tmp_path)
    texts = generate_documents(5)
    scoring = Scoring(window=16, stride=8)
    model, tokeniser, loaded_end_of_text = load_pretrained(tmp_path)
    assert loaded_end_of_text == end_of_text
    expected = reference.compute_document_nlls(
        reference_model, BPE_TOKENISER, texts, scoring, end_of_text
    )
    assert score_documents(model, encode_texts(tokeniser, texts), scoring) == pytest.approx(
        expected, rel=1e-5
    )


def test_the_tokeniser_eos_token_overrides_the_model_config(tmp_path):
    save_checkpoint(build_tiny_gpt2(), tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "<|endoftext|>"}')
    assert load_pretrained(tmp_path)[2] == 0


def test_pickled_weights_are_refused(tmp_path):
    torch.save(
        save_checkpoint(build_tiny_gpt2(), tmp_path).state_dict(), tmp_path / "pytorch_model.bin"
    )
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match="in safetensors"):
        load_pretrained(tmp_path)


def test_custom_code_in_a_checkpoint_is_never_run(tmp_path):
    save_checkpoint(build_tiny_gpt2(), tmp_path)
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (tmp_path / "config.json").write_text(
        '{"model_type": "own", "auto_map": {"AutoConfig": "own.C", "AutoModel": "own.M"}}'
    )
    with pytest.raises(InputError, match="code of its own"):
        load_pretrained(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
@pytest.mark.parametrize("content", [None, "{", "{}"])
def test_a_missing_or_corrupt_file_raises_input_error(name, content, tmp_path):
    save_checkpoint(build_tiny_gpt2(), tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=tmp_path.name):
        load_pretrained(tmp_path)


def test_missing_weights_raise_input_error(tmp_path):
    config = save_checkpoint(build_tiny_gpt2(), tmp_path).config
    config.n_layer = 2
    config.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="lacks 12 weights"):
        load_pretrained(tmp_path)


def test_a_model_that_rescales_its_logits_is_refused(tmp_path):
    config = transformers.GraniteConfig(**SIZES, intermediate_size=8, logits_scaling=4.0)
    save_checkpoint(transformers.GraniteForCausalLM(config), tmp_path)
    with pytest.raises(InputError, match="changes its logits"):
        load_pretrained(tmp_path)


def test_nothing_is_downloaded_without_fetch(monkeypatch, tmp_path):
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("used the network"))
    with pytest.raises(Unavailable, match="--fetch"):
        locate_checkpoint("nobody/nothing", "main", CHECKPOINT_FILE_PATTERNS, download=False)
    with pytest.raises(Unavailable, match=r"neither a (folder|directory) nor"):
        locate_checkpoint(str(tmp_path / "absent"), None, CHECKPOINT_FILE_PATTERNS, download=False)


@pytest.fixture(scope="module")
def gpt2():
    loaded = load_pretrained(locate_checkpoint(GPT2, None, CHECKPOINT_FILE_PATTERNS, download=True))
    return *loaded, transformers.AutoModelForCausalLM.from_pretrained(GPT2)


@pytest.mark.hub
@pytest.mark.parametrize("convention", ["ours", "authors"])
def test_gpt2_document_scores_match_the_reference(gpt2, convention):
    model, tokeniser, end_of_text, reference_model = gpt2
    texts = generate_documents(3, max_words=60)
    scoring = Scoring(window=48, stride=24, convention=convention)
    sizes = [len(text.encode()) for text in texts]
    expected = compute_bits_per_byte(
        reference.compute_document_nlls(reference_model, tokeniser, texts, scoring, 50256), sizes
    )
    actual = compute_bits_per_byte(
        score_documents(model, encode_texts(tokeniser, texts), scoring), sizes
    )
    assert (actual, end_of_text) == (pytest.approx(expected, abs=1e-4), 50256)


@pytest.mark.hub
def test_gpt2_pair_decisions_match_the_reference(gpt2):
    model, tokeniser, end_of_text, reference_model = gpt2
    good = ["The cats sleep.", "She saw herself.", "Who left?", "No one has ever won.", "Him is."]
    bad = ["The cats sleeps.", "She saw himself.", "Who left?", "Someone has ever won.", "He is."]
    margins = reference.compute_pair_margins(reference_model, tokeniser, good, bad, end_of_text)
    is_correct = score_pairs(model, encode_texts(tokeniser, good + bad))
    np.testing.assert_equal(is_correct, {name: margin > 0 for name, margin in margins.items()})
    assert is_correct["ours"].tolist() == [True, True, False, True, False]
