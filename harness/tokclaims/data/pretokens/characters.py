"""Character classes as the `tokenizers` library defines them.

Unicode versions disagree on newly assigned characters, so the table is built with the library's own
regular expressions, and cached per library version.
"""

import contextlib
import sys
import unicodedata
from functools import cache

import numpy as np
from tokenizers import Regex, normalizers

from tokclaims.engine.jit import inline, to_int64
from tokclaims.engine.store import get_cache_directory, hash_key, read_entry, write_entry
from tokclaims.engine.versions import get_version_name

LETTER, NUMBER, OTHER, SPACE, OTHER_WHITESPACE = 0, 1, 2, 4, 5
CLASS_MASK = 7
WHITESPACE_BIT = 4  # set in both SPACE and OTHER_WHITESPACE
NFC_UNSTABLE_BIT = 8  # NFC may replace or reorder it, or compose it with the preceding character
MARK_BIT = 16  # \p{M}, such as an accent or a vowel sign


@cache
def get_character_flags() -> np.ndarray:
    """Return uint8 [code points]: the class, `NFC_UNSTABLE_BIT` and `MARK_BIT` of each."""
    key = hash_key(unicodedata.unidata_version)
    path = get_cache_directory() / "characters" / get_version_name(__name__) / key
    data = read_entry(path)
    if data is None:
        data = _build_character_flags().tobytes()
        with contextlib.suppress(OSError):  # with a read-only cache, each process rebuilds it
            write_entry(path, data)
    return np.frombuffer(data, np.uint8)


def _build_character_flags() -> np.ndarray:
    # The other planes are unassigned or private.
    code_points = np.r_[:0xD800, 0xE000:0x40000, 0xE0000:0xE0200].astype("<u4")
    characters = code_points.tobytes().decode("utf-32-le")

    def find_code_points(pattern: str) -> np.ndarray:
        matches = normalizers.Replace(Regex(f"[^{pattern}]+"), "").normalize_str(characters)
        return np.frombuffer(matches.encode("utf-32-le"), "<u4")

    table = np.full(sys.maxunicode + 1, OTHER | NFC_UNSTABLE_BIT, np.uint8)
    table[code_points] = OTHER
    for pattern, character_class in (
        (r"\p{L}", LETTER),
        (r"\p{N}", NUMBER),
        (r"\s", OTHER_WHITESPACE),
        (" ", SPACE),
    ):
        table[find_code_points(pattern)] = character_class
    table[find_code_points(r"\p{M}")] |= MARK_BIT
    # A false positive only sends more text to the library's normaliser, so Python's tables suffice
    # if every code point that they leave unassigned (category Cn) counts as unstable.
    unstable = set()
    for character in characters:
        if unicodedata.category(character) == "Cn" or unicodedata.combining(character):
            unstable.add(character)
        elif not unicodedata.is_normalized("NFD", character):
            is_composed = unicodedata.is_normalized("NFC", character)
            unstable.update(
                unicodedata.normalize("NFD", character)[1:] if is_composed else character
            )
    table[[ord(character) for character in unstable]] |= NFC_UNSTABLE_BIT
    return table


@inline
def decode_character(text: np.ndarray, offset: int, table: np.ndarray) -> tuple[int, int]:
    """Return the `table` entry and byte width of the UTF-8 character at `text[offset]`."""
    lead_byte = to_int64(text[offset])
    if lead_byte < 0x80:
        return table[lead_byte], 1
    code_point = (lead_byte & 0x1F) << 6 | text[offset + 1] & 0x3F
    if lead_byte < 0xE0:
        return table[code_point], 2
    code_point = code_point << 6 | text[offset + 2] & 0x3F
    if lead_byte < 0xF0:
        return table[code_point], 3
    return table[(code_point << 6 | text[offset + 3] & 0x3F) & 0x1FFFFF], 4
