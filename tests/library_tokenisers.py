"""Tokenisers that the `tokenizers` library trains, with ids laid out as in well-known models."""

from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)


def train_byte_level(texts, size):
    """As GPT-2: no normaliser, "!" has id 0, and the end token is last."""
    tokeniser = Tokenizer(models.BPE())
    tokeniser.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokeniser.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=size - 1, initial_alphabet=alphabet, show_progress=False
    )
    tokeniser.train_from_iterator(texts, trainer)
    tokeniser.add_special_tokens(["<|endoftext|>"])
    return tokeniser


def train_metaspace(texts, size):
    """As SentencePiece: the unknown token has id 0."""
    tokeniser = Tokenizer(models.Unigram())
    tokeniser.pre_tokenizer = pre_tokenizers.Metaspace()
    tokeniser.decoder = decoders.Metaspace()
    trainer = trainers.UnigramTrainer(
        vocab_size=size, special_tokens=["<unk>", "<s>"], unk_token="<unk>", show_progress=False
    )
    tokeniser.train_from_iterator(texts, trainer)
    return tokeniser


def train_wordpiece(texts, size):
    """As uncased BERT: it lowercases, and puts a special token before each text."""
    tokeniser = Tokenizer(models.WordPiece())
    tokeniser.normalizer = normalizers.BertNormalizer()
    tokeniser.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokeniser.decoder = decoders.WordPiece()
    trainer = trainers.WordPieceTrainer(
        vocab_size=size, special_tokens=["[PAD]", "[UNK]", "[CLS]"], show_progress=False
    )
    tokeniser.train_from_iterator(texts, trainer)
    tokeniser.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 2)])
    return tokeniser


TRAINERS = {
    "byte-level": train_byte_level,
    "metaspace": train_metaspace,
    "wordpiece": train_wordpiece,
}
