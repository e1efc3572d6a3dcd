r"""A check that tiktoken splits text as `tokenizers` does.

They use different regex engines (fancy-regex and Oniguruma), which accept much of the same syntax
with different meanings: `\d{1,3}+` is up to three digits in one and any number in the other. So a
pattern may use only the syntax listed here, on which they agree.
"""

import re
from itertools import pairwise, permutations
from typing import NamedTuple

from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.errors import InputError

_CATEGORIES = "L[ultmo]?|M[nce]?|N[dlo]?|P[cdseifo]?|S[mcko]?|Z[slp]?|C[cfon]?"
_SCRIPTS = (
    "Arabic|Armenian|Bengali|Bopomofo|Cyrillic|Devanagari|Ethiopic|Georgian|Greek|Gujarati|"
    "Gurmukhi|Han|Hangul|Hebrew|Hiragana|Kannada|Katakana|Khmer|Lao|Latin|Malayalam|Mongolian|"
    "Myanmar|Oriya|Sinhala|Tamil|Telugu|Thai|Tibetan"
)
_SET = rf"\\[sSdD]|\\[pP]\{{(?:{_CATEGORIES}|{_SCRIPTS})\}}"
# tiktoken reads \< and \> as word boundaries. To Oniguruma, \x80 and above are raw bytes.
_ESCAPE = r"\\(?:[rntfv -/:;=?@\[-`{-~]|x[0-7][0-9A-Fa-f]|x\{[0-9A-Fa-f]+\}|u[0-9A-Fa-f]{4})"
_CLASS_MEMBER = rf"(?:{_ESCAPE}|(?!&&|~~)[^\\\[\]-])"
_CLASS = rf"\[\^?+(?!--|\])-?(?:{_SET}|{_CLASS_MEMBER}(?:-{_CLASS_MEMBER})?)*+-?\]"
_CHARACTER = rf"(?:{_SET}|{_ESCAPE}|{_CLASS}|[^\\\[(){{|*+?^$])"
# Only Oniguruma folds one character to several, as in "ß" to "ss".
_CASELESS_WORD = r"(?:(?!(?i:s[st]|f[fil]))[A-Za-z0-9' ]|\[[A-Za-z]+\])+"
_CASELESS_GROUP = rf"\(\?i:{_CASELESS_WORD}(?:\|{_CASELESS_WORD})*\)"
_TOKEN = re.compile(
    rf"""(?P<character>{_CHARACTER}|{_CASELESS_GROUP})"""
    rf"""|(?P<assertion>\\[Az]|\(\?<[=!]{_CHARACTER}++(?:\|{_CHARACTER}++)*\))"""
    r"""|(?P<group>\((?:\?[:>]|(?![?*])))"""
    r"""|(?P<lookahead>\(\?[=!])"""
)
_QUANTIFIER = re.compile(r"(?:[*+?][?+]?|\{\d+\}|\{\d+,\d*\}\??)(?![*+?{])")
_OPTIONAL_QUANTIFIER = re.compile(r"[*?]|\{0+[,}]")
_UNBOUNDED_QUANTIFIER = re.compile(r"[*+]|\{\d+,\}")
_SYNTAX_HINT = r"Write {1,3} for {1,3}+, \z for $, and [\p{L}\p{M}\p{Nd}_] for \w"
# fancy-regex 0.19 rewrites X+Y?X+ and (?:X+(?:YX+)?)+ into forms that match other strings.
_REPEAT_HINT = r"Write \d+(?:\.\d+)? for \d+\.?\d+, and repeat no group that holds two repeats"
# regex-syntax 0.8 rewrites (?:X?Y|X?Z) as X?(?:Y|Z), which backtracks in another order.
_PREFIX_HINT = "Write X?(?:Y|Z) for (?:X?Y|X?Z)"


class _Node(NamedTuple):
    """A parsed part of a pattern."""

    end: int  # the index after it
    is_nullable: bool  # whether it can match the empty string
    unbounded_count: int  # of its quantifiers that have no maximum


def check_tiktoken_compatibility(config: PreTokeniserConfig) -> None:
    """Raise `InputError` if tiktoken could split any text differently, or drop some of it."""
    alternatives = _parse_alternatives(config.pattern, 0)
    if alternatives[-1].end < len(config.pattern):
        raise _build_syntax_error(config.pattern, alternatives[-1].end)
    # An empty match would take precedence over the last alternative of `covering_pattern`.
    if any(node.is_nullable for node in alternatives):
        raise InputError(
            "--pattern can match the empty string, where tiktoken would drop text. Make every "
            "alternative match at least one character, as with + in place of *."
        )
    for prefix, token in permutations(config.special_tokens, 2):
        if token.startswith(prefix):
            raise InputError(
                f"The special token {prefix!r} is a prefix of {token!r}, and tiktoken may match "
                "either. Rename one, or use a .json output."
            )


def _parse_alternatives(pattern: str, start: int) -> list[_Node]:
    """Parse from `start` to an unmatched ")" or the end of `pattern`."""
    alternatives = [_parse_sequence(pattern, start)]
    while pattern.startswith("|", alternatives[-1].end):
        alternatives.append(_parse_sequence(pattern, alternatives[-1].end + 1))
    return alternatives


def _parse_sequence(pattern: str, index: int) -> _Node:
    terms: list[_Node] = []
    while index < len(pattern) and pattern[index] not in "|)":
        terms.append(_parse_term(pattern, index))
        match terms[-3:]:
            case [left, _Node(is_nullable=True), right] if (
                left.unbounded_count and right.unbounded_count
            ):
                raise _build_syntax_error(pattern, index, _REPEAT_HINT)
        index = terms[-1].end
    return _Node(
        index,
        all(term.is_nullable for term in terms),
        sum(term.unbounded_count for term in terms),
    )


def _parse_term(pattern: str, start: int) -> _Node:
    """Parse one atom and its quantifier."""
    atom = _parse_atom(pattern, start)
    quantifier = _QUANTIFIER.match(pattern, atom.end)
    # The engines stop repeating an empty match at different points, so that is left unparsed.
    if atom.is_nullable or not quantifier:
        return atom
    is_unbounded = bool(_UNBOUNDED_QUANTIFIER.match(quantifier[0]))
    if is_unbounded and atom.unbounded_count > 1:
        raise _build_syntax_error(pattern, start, _REPEAT_HINT)
    is_optional = bool(_OPTIONAL_QUANTIFIER.match(quantifier[0]))
    return _Node(quantifier.end(), is_optional, atom.unbounded_count + is_unbounded)


def _parse_atom(pattern: str, start: int) -> _Node:
    token = _TOKEN.match(pattern, start)
    if not token:
        raise _build_syntax_error(pattern, start)
    if token.lastgroup in ("character", "assertion"):
        return _Node(token.end(), token.lastgroup == "assertion", 0)
    alternatives = _parse_alternatives(pattern, token.end())
    starts = [token.end(), *(node.end + 1 for node in alternatives)]
    sources = [pattern[left : right - 1] for left, right in pairwise(starts)]
    quantifier = _QUANTIFIER.search(sources[0])
    prefix = sources[0][: quantifier.end()] if quantifier and len(sources) > 1 else None
    if prefix and all(source.startswith(prefix) for source in sources):
        raise _build_syntax_error(pattern, start, _PREFIX_HINT)
    return _Node(
        starts[-1],
        token.lastgroup == "lookahead" or any(node.is_nullable for node in alternatives),
        sum(node.unbounded_count for node in alternatives),
    )


def _build_syntax_error(pattern: str, index: int, remedy: str = _SYNTAX_HINT) -> InputError:
    return InputError(
        f"tiktoken and `tokenizers` may read --pattern differently at index {index}, from "
        f"`{pattern[index : index + 12]}`. {remedy}; or use a named --pattern, or a .json output."
    )
