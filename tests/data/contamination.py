"""A brute-force reference for the removal of held-out passages that are trained on."""

import re

WINDOW_BYTES = 64
STRIDE_BYTES = 16


def strip_whitespace(document):
    return b"".join(document.split())


def list_windows(document, length):
    """Return the substring of `length` non-whitespace bytes at every offset of `document`."""
    text = strip_whitespace(document)
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def remove_shared_passages(held_out, training):
    windows = {window for document in training for window in list_windows(document, WINDOW_BYTES)}
    return list(filter(None, (_filter_document(document, windows) for document in held_out)))


def _filter_document(document, training_windows):
    # One unit for each non-whitespace byte, with the whitespace before it.
    units = re.findall(rb"\s*\S", document)
    flags = bytearray(len(units))
    for start, window in enumerate(list_windows(document, WINDOW_BYTES)):
        if start % STRIDE_BYTES == 0 and window in training_windows:
            flags[start : start + WINDOW_BYTES] = b"\1" * WINDOW_BYTES
    removed = set()
    for run in re.finditer(rb"\x01+", flags):
        start = _select_boundary(units, range(run.start(), run.start() - STRIDE_BYTES, -1))
        stop = _select_boundary(units, range(run.end(), run.end() + STRIDE_BYTES))
        removed.update(range(start, stop))
    remainder = b"".join(unit for index, unit in enumerate(units) if index not in removed)
    return remainder + document[len(document.rstrip()) :] if remainder or not removed else b""


def _select_boundary(units, indices):
    """Return the best of `indices`, which are ordered outwards from the passage, to split at."""
    if document_edges := [index for index in indices if index in (0, len(units))]:
        return document_edges[0]
    line_edges = [index for index in indices if re.search(rb"[\r\n]", units[index])]
    word_edges = [index for index in indices if len(units[index]) > 1]
    character_edges = [index for index in indices if not 0x80 <= units[index][-1] < 0xC0]
    return (line_edges[::-1] + word_edges + character_edges)[0]
