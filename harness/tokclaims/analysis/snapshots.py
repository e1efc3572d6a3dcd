"""Text snapshots of tokenisers, with one record per line so that a diff shows each change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from string import ascii_letters
from typing import NamedTuple

from tokclaims.data.pretokens.alphabet import format_token
from tokclaims.engine.store import hash_key
from tokclaims.formatting import format_json
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.released import File
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import Order

_MAX_EXAMPLES = 4  # entries on each line of examples
_EXAMPLE_LINE_LIMIT = 4  # a tokeniser gets examples only while there are fewer lines than this


@dataclass(frozen=True)
class EntryList:
    """The vocabularies of several tokenisers as one tab-separated snapshot.

    It starts with a line for each tokeniser: its letter, name, size, held-out token count and a
    checksum of its entries in id order. A line for each entry follows, with the letters of the
    tokenisers that contain it.
    """

    orders: list[Order]  # all of the same size
    names: list[str]

    def format_lines(self, results: StudyResults) -> Iterator[str]:
        letters_by_entry: dict[str, str] = defaultdict(str)
        for letter, name, tokeniser in zip(ascii_letters, self.names, self.orders, strict=False):
            entries = results.entries(tokeniser)
            token_count = results.metrics(tokeniser)["tokens"]
            yield f"{letter}\t{name}\t{self}\t{token_count}\t{hash_key(entries)[:8]}\n"
            for entry in entries:
                letters_by_entry[entry] += letter
        for entry in sorted(letters_by_entry):
            yield f"{format_quoted_token(entry)}\t{letters_by_entry[entry]}\n"

    def __str__(self) -> str:
        return self.orders[0].vocab_label


class _ParsedVocabulary(NamedTuple):
    size: str
    token_count: int
    checksum: str
    entries: set[str]


def describe_change(old: str, new: str) -> str:
    """Summarise how each vocabulary differs between the `EntryList` snapshots `old` and `new`.

    Returns an empty string if either cannot be parsed, or if no vocabulary changed.
    """
    try:
        old_vocabularies = _parse_entry_list(old)
        new_vocabularies = _parse_entry_list(new)
    except LookupError, ValueError:
        return ""
    lines = []
    unchanged_names = []
    examples: list[str] = []
    for name in new_vocabularies | old_vocabularies:
        before = old_vocabularies.get(name)
        after = new_vocabularies.get(name)
        if before == after:
            unchanged_names.append(name)
        elif before and after:
            added = after.entries - before.entries
            removed = before.entries - after.entries
            noun = "entry" if len(added) == 1 else "entries"
            summary = f"{len(added):,} {noun} in, {len(removed):,} out"
            if not (added or removed) and before.checksum != after.checksum:
                summary = "the same entries in another order"
            token_change = excess(after.token_count, before.token_count)
            lines.append(f"{name} {after.size}: {summary}, tokens {token_change:+.2f}%")
            examples += [
                f"{name} {direction}: {' '.join(sorted(entries, key=hash_key)[:_MAX_EXAMPLES])}"
                for direction, entries in (("in", added), ("out", removed))
                if entries and len(examples) < _EXAMPLE_LINE_LIMIT
            ]
        else:
            lines.append(f"{name} is {'new' if after else 'gone'}")
    unchanged = [f"{', '.join(unchanged_names)} unchanged"] if unchanged_names else []
    return "\n".join([*lines, *unchanged, *examples]) if lines else ""


def _parse_entry_list(text: str) -> dict[str, _ParsedVocabulary]:
    by_name: dict[str, _ParsedVocabulary] = {}
    by_letter: dict[str, _ParsedVocabulary] = {}
    for key, *fields in (line.split("\t") for line in text.split("\n") if line):
        if key.startswith('"'):  # an entry, followed by its tokenisers' letters
            for letter in fields[0]:
                by_letter[letter].entries.add(key)
        else:
            name, size, token_count, checksum = fields
            by_name[name] = by_letter[key] = _ParsedVocabulary(
                size=size, token_count=int(token_count), checksum=checksum, entries=set()
            )
    return by_name


def format_quoted_token(token: str) -> str:
    return format_json(format_token(token))


@dataclass(frozen=True)
class Listing:
    """Tokenisers of one size, each with the name that the snapshot shows."""

    label: str
    tokenisers: Sequence[TokeniserSource]
    names: list[str]

    def format_overlaps(self, results: StudyResults) -> Iterator[str]:
        entries = {
            name: set(results.entries(tokeniser))
            for name, tokeniser in self._iter_named_tokenisers()
        }
        for first, second in combinations(entries, 2):
            yield f"{first} and {second} share {len(entries[first] & entries[second])}\n"

    def format_examples(self, results: StudyResults, examples: list[str]) -> Iterator[str]:
        files = {name: results.file(tokeniser) for name, tokeniser in self._iter_named_tokenisers()}
        for number, example in enumerate(examples, 1):
            for name, file in files.items():
                tokens = map(format_quoted_token, file.tokenise_text(example))
                yield f"{number} {name} {' '.join(tokens)}\n"

    def _iter_named_tokenisers(self) -> Iterator[tuple[str, TokeniserSource]]:
        return zip(self.names, self.tokenisers, strict=True)

    def __str__(self) -> str:
        return self.label


def create_retrained_listing(orders: list[Order]) -> Listing:
    orders = list(dict.fromkeys(orders))
    names = [
        f"{order}({order.seed_vocabulary})" if order.seed_vocabulary else str(order)
        for order in orders
    ]
    return Listing(orders[0].vocab_label, orders, names)


def create_released_listing(label: str, files: list[File]) -> Listing:
    return Listing(label, files, list(map(str, files)))
