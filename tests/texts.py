"""Text for tests: real speeches, and generated corpora that are hard on tokenisers."""

import random
from functools import cache

from hypothesis import strategies as st

from tokclaims.data.documents import iter_document_batches
from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusReader
from tokclaims.data.sources.catalogue import list_default_corpus_files
from tokclaims.tokenisers.methods import METHODS
from tokclaims.tokenisers.trainer import train_from_counts

DEFAULT_RECIPES = {key: method.default_recipe for key, method in METHODS.items()}
RELEASED_RECIPES = {key: method.study_recipe for key, method in METHODS.items()}
FRAGMENTS = [
    *("a", "b", "aaaa", "s", "t", "re", "ve", "ll", "d", "m", "S", "e"),
    *("1", "23", "!", "^", "<", ">", "|"),
    *(" ", "  ", "\n", "\r\n", "\t", "\0", "\x1c"),
    *("\x85", "\xa0", "\u2000", "\u2028", "\u3000", "\ufeff"),
    *("'", "'s", "'ll", "\u2019", "<|endoftext|>", "<|padding|>", "<|endoftext|", "x" * 17),
    *("é", "\u0301", "\u0323", "\u0338", "\u0344", "\u212b"),
    *("\u0958", "\u1100", "\u1161", "\u11a8", "가"),
    *("世界", "٣", "½", "😀", "\U0001e4d0", "\U00011938", "\U00011935\U00011930", "\U0010ffff"),
]  # fmt: skip
HINDI = (
    "किताबें मेज़ पर रखी हैं। बच्चे सुबह विद्यालय जाते हैं और शाम को घर लौटते हैं। "
    "नदी के किनारे एक छोटा गाँव है, जहाँ किसान गेहूँ और चावल उगाते हैं। "
    "उसने २०२४ में अपनी पहली कहानी लिखी, जिसे लोगों ने बहुत पसंद किया।\n"
)
TURKISH = (
    "İstanbul'da yağmur yağıyor; çocuklar okuldan eve dönüyorlar. Işık söndüğünde saat 23.45'ti. "
    "Öğretmenlerimizin anlattıklarını unutmayacağız, çünkü hepsi çok değerliydi.\n"
)
adversarial_text = st.lists(
    st.sampled_from(FRAGMENTS) | st.characters(codec="utf-8"), max_size=30
).map("".join)


@cache
def read_speeches(first, last):
    return [path.read_text("utf-8") for path in list_default_corpus_files()[first:last]]


def count_documents(documents):
    return count_pretokens(iter_document_batches(document.encode() for document in documents))


def generate_repetitive_corpus(seed, words=25):
    """Generate counts with few letters and long runs, so that ties and self-pairs are common."""
    rng = random.Random(seed)
    letters = rng.choice([b"a", b"ab", b"abc", b"a b\0"])
    counts = {}
    for _ in range(rng.randint(1, words)):
        runs = (
            bytes([rng.choice(letters)]) * rng.choice([1, 1, 1, 2, 3, 4, 7])
            for _ in range(rng.randint(1, 7))
        )
        counts[b"".join(runs)] = rng.choice([1, 1, 2, 2, 3, 10, 50])
    return counts, PretokenCounts.from_dict(counts)


def train_to_size(recipe, pretokens, size):
    (tokeniser,) = train_from_counts(recipe, pretokens, [size])
    return tokeniser


def read_batches(paths, **options):
    return CorpusReader(paths, ReaderOptions(**options)).iter_batches()
