"""Building and detecting the normaliser and pre-tokeniser of a `tokenizer.json`.

The default pipeline splits the text, then maps each pretoken's bytes to ByteLevel characters.
`tokenizers` 1.0 allows that order only with BPE. A Unigram file for that target must map the bytes
first, so its *marking pipeline* inserts a mark after each pretoken, maps, and splits at the marks.
Marking is never the default: 0.23 also normalises tokens added later, which puts marks inside them.
"""

import json
import re
from typing import Any

from tokenizers import Tokenizer

from tokclaims.data.pretokens.alphabet import to_byte_level
from tokclaims.data.pretokens.config import PATTERNS, PreTokeniserConfig

PipelineConfig = dict[str, Any]

_NFC = {"type": "NFC"}
BYTE_LEVEL = {
    "type": "ByteLevel",
    "add_prefix_space": False,
    "trim_offsets": True,
    "use_regex": True,
}

# NFC output never contains these two characters.
_MARK = "\u212b"  # angstrom sign
_FILLER = "\u2126"  # ohm sign
# Possible pretoken ends: after any character, or for a named pattern, not inside lower-case words.
_ANYWHERE = r"(?<=[\s\S])"
_OUTSIDE_WORDS = r"(?<=[^a-z])|(?<=[a-z])(?![a-z])|(?<='[a-z])|(?<='[A-Za-z][a-z])"
_PATTERN_PART = re.compile(
    r"""
      (?P<syntax> \(\? (?: [:=!>] | i[:)] ) | \((?!\?) | [)|*+?] | \{\d+,?\d*\} )
    | (?P<character>
        \[ \^? (?: \\. | [^\\\[\]] )+ \] | \\[pPx]\{[^}]*\} | \\u\w{4} | \\x\w\w
      | \\[sSdDwWrntfv] | \\\W | [^\\\[(^$] )
    | (?P<end> \$ )
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def build_default_pipeline(pattern: str) -> PipelineConfig:
    if pattern == PATTERNS["gpt2"]:
        return {"normalizer": _NFC, "pre_tokenizer": BYTE_LEVEL}
    steps = [_build_split_step({"Regex": pattern}, "Isolated"), BYTE_LEVEL | {"use_regex": False}]
    return {"normalizer": _NFC, "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}}


def build_marking_pipeline(pattern: str) -> PipelineConfig | None:
    """Return the marking pipeline for `pattern`, or None if fillers would change its matches.

    That is so for a look-behind, and for any other syntax that `_PATTERN_PART` does not name.

    A normaliser can only insert by replacing an empty match, after which 0.23 and 1.0 resume at
    different offsets. So a filler is inserted at every possible pretoken end. The filler that ends
    each match of `pattern` then becomes a mark, and the other fillers are removed.
    """
    parts = list(_PATTERN_PART.finditer(pattern))
    if not all(part.lastgroup for part in parts):
        return None
    skip = f"(?-i:{_FILLER})?+"
    templates = {"syntax": "{}", "character": f"(?:{skip}{{}})", "end": f"(?={skip}{{}})"}
    pretoken_regex = "".join(templates[part.lastgroup or ""].format(part[0]) for part in parts)
    boundary_regex = _OUTSIDE_WORDS
    if pattern not in PATTERNS.values():  # a custom pattern may leave text unmatched
        unmatched_regex = rf"{skip}[\s\S](?:(?!{pretoken_regex}){skip}[\s\S])*"
        pretoken_regex = f"(?>{pretoken_regex})|{unmatched_regex}"
        boundary_regex = _ANYWHERE
    replacements = [
        {"type": "Replace", "pattern": old, "content": new}
        for old, new in (
            ({"Regex": boundary_regex}, _FILLER),
            ({"Regex": rf"(?:{pretoken_regex})\K{_FILLER}"}, _MARK),
            ({"String": _FILLER}, ""),
        )
    ]
    return {
        "normalizer": {
            "type": "Sequence",
            "normalizers": [_NFC, *replacements, {"type": "ByteLevel"}],
        },
        "pre_tokenizer": _build_split_step({"String": to_byte_level(_MARK.encode())}, "Removed"),
    }


def _build_split_step(pattern: dict[str, str], behaviour: str) -> PipelineConfig:
    return {"type": "Split", "pattern": pattern, "behavior": behaviour, "invert": False}


def detect_pretokeniser_config(tokeniser: Tokenizer) -> PreTokeniserConfig | None:
    """Return the config whose pretokens are exactly the model's input in `tokeniser`, or None."""
    steps = {
        name: (step := getattr(tokeniser, name)) and json.loads(step.__getstate__())
        for name in ("normalizer", "pre_tokenizer")
    }
    pattern = next((p for p in PATTERNS.values() if steps == build_marking_pipeline(p)), None)
    if pattern:
        normalisers = [_NFC]
    else:
        normalisers = _flatten_sequence(steps["normalizer"], "normalizers")
        pattern = _extract_pattern(_flatten_sequence(steps["pre_tokenizer"], "pretokenizers"))
    added_tokens = [token for _, token in sorted(tokeniser.get_added_tokens_decoder().items())]
    # The library matches `normalized` tokens in a second pass, and a config describes only one.
    passes = {token.normalized for token in added_tokens} | ({False} if normalisers else set())
    has_flags = any(token.single_word or token.lstrip or token.rstrip for token in added_tokens)
    if pattern and normalisers in ([], [_NFC]) and not has_flags and len(passes) <= 1:
        special_tokens = tuple(token.content for token in added_tokens)
        return PreTokeniserConfig(pattern, special_tokens, bool(normalisers))
    return None


def has_byte_level_decoder(tokeniser: Tokenizer) -> bool:
    """Return whether the decoder is ByteLevel, or a Sequence with one at any depth."""

    def has_byte_level_step(step: PipelineConfig) -> bool:
        children = step.get("decoders", [])
        return step["type"] == "ByteLevel" or any(map(has_byte_level_step, children))

    decoder = tokeniser.decoder
    return decoder is not None and has_byte_level_step(json.loads(decoder.__getstate__()))


def _flatten_sequence(step: PipelineConfig | None, key: str) -> list[PipelineConfig]:
    return step.get(key, [step]) if step else []


def _extract_pattern(steps: list[PipelineConfig]) -> str | None:
    match steps:
        case [{"type": "ByteLevel", "add_prefix_space": False, "use_regex": True}]:
            return PATTERNS["gpt2"]
        case [
            {"type": "Split", "pattern": {"Regex": pattern}, "behavior": mode, "invert": inverted},
            {"type": "ByteLevel", "add_prefix_space": False, "use_regex": False},
        ]:
            # A named pattern matches all of any text, so removing the rest removes nothing.
            keeps_matches = (mode, inverted) == ("Removed", True) and pattern in PATTERNS.values()
            return pattern if mode == "Isolated" or keeps_matches else None
    return None
