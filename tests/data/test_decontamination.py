import random
import textwrap
from math import inf

import pytest

from tests.data.contamination import list_windows, remove_shared_passages, strip_whitespace
from tests.texts import read_speeches
from tokclaims.data.documents import iter_document_batches, iter_document_bytes
from tokclaims.data.splits import SplitLimits, split_corpus, split_with_held_out

LIMITS = SplitLimits(0.2, inf, inf)
GUARANTEED_BYTES = 79  # the shortest shared passage that is found at every alignment


def collect_documents(batches):
    return list(iter_document_bytes(batch.documents for batch in batches))


def filter_held_out(held_out, training):
    return split_with_held_out(
        lambda: iter_document_batches(training, 1000),
        lambda: iter_document_batches(held_out),
        LIMITS,
        collect_documents,
    ).held_out


def generate_text(seed, byte_count):
    return random.Random(seed).randbytes(byte_count).hex()[:byte_count].encode()


@pytest.mark.parametrize(
    ("widths", "newline"), [((72, 72), "\n"), ((72, 40), "\r\n"), ((12, 10_000), "\n\t")]
)
def test_a_wrapped_copy_is_not_held_out(widths, newline):
    text = "".join(read_speeches(0, 8))
    documents = [
        newline.join([f"Edition {edition}", *textwrap.wrap(text[start:][:1000], width)]).encode()
        for start in range(0, 60_000, 1000)
        for edition, width in enumerate(widths)
    ]
    result = split_corpus(lambda: iter_document_batches(documents, 5000), LIMITS, collect_documents)
    training_windows, held_out_windows = (
        {window for document in split for window in list_windows(document, GUARANTEED_BYTES)}
        for split in (result.train, result.held_out)
    )
    assert not training_windows & held_out_windows
    total_bytes = sum(map(len, documents))
    assert sum(map(len, result.held_out)) == pytest.approx(0.2 * total_bytes, rel=0.2)
    assert sum(map(len, result.train + result.held_out)) + result.removed_bytes == total_bytes


def test_reindented_source_code_is_removed_by_whole_lines():
    lines = [b"x%d = f(%d)" % (index, index**2) for index in range(40)]
    header = b"# a header of its own"
    footer = b"\n# a footer of its own\n"
    held_out = header + b"".join(b"\n    " + line for line in lines) + footer
    assert filter_held_out([held_out], [b"\r\n\t".join(lines)]) == [header + footer]


@pytest.mark.parametrize("offset", range(16))
def test_the_length_thresholds_hold_at_every_alignment(offset):
    prefix, suffix = b"<" * (32 + offset), b">" * 32
    short, long = generate_text(0, 63), generate_text(1, GUARANTEED_BYTES)
    assert filter_held_out([prefix + short + suffix], [short]) == [prefix + short + suffix]
    (remainder,) = filter_held_out([prefix + long + suffix], [long])
    assert len(remainder) == len(prefix + long + suffix) - 64


def test_a_window_does_not_span_two_training_documents():
    text = generate_text(0, 120)
    assert filter_held_out([text], [text[:60], text[60:]]) == [text]


@pytest.mark.parametrize("seed", range(40))
def test_removal_matches_the_brute_force_reference(seed):
    rng = random.Random(seed)
    alphabet = rng.choice(["ab", "abcdefgh", "é世😀a", "\0\0\0\0a"])
    passages = ["".join(rng.choices(alphabet, k=rng.randrange(300))) for _ in range(30)]

    def generate_document():
        separators = ["", " ", "  ", "\n", "\r\n", "\t", "\r"]
        weights = [rng.choice([10, 100, 10_000]), 5, 1, 1, 1, 1, 1]
        text = "-" + "".join(rng.sample(passages, rng.randrange(5)))
        return "".join(rng.choices(separators, weights)[0] + char for char in text).encode() + b"\n"

    training = [generate_document() + b"." for _ in range(10)]
    held_out = [generate_document() for _ in range(10)]
    actual = filter_held_out(held_out, training)
    assert sorted(actual) == sorted(remove_shared_passages(held_out, training))
    assert len(strip_whitespace(b"".join(actual))) < len(strip_whitespace(b"".join(held_out)))
    for document in actual:
        document.decode()
