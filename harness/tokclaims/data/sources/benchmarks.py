"""The minimal-pair benchmarks. Archives are read in place, never unpacked."""

import csv
import json
import re
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokclaims.errors import InputError

_Row = tuple[str, str, str]


class MinimalPairs(NamedTuple):
    """Parallel lists, with one entry per pair. For MultiBLiMP, `paradigm` is the phenomenon."""

    good: list[str]
    bad: list[str]
    paradigm: list[str]

    def sample_pairs(self, max_pairs: int) -> MinimalPairs:
        """Return about `max_pairs` pairs, stratified by paradigm and evenly spaced within each.

        Each paradigm keeps at least one pair.
        """
        rows_by_paradigm: dict[str, list[int]] = {}
        for row, paradigm in enumerate(self.paradigm):
            rows_by_paradigm.setdefault(paradigm, []).append(row)
        step = max(1.0, len(self.good) / max_pairs)
        sampled_rows = [
            rows[int(index * step)]
            for rows in rows_by_paradigm.values()
            for index in range(max(1, int(len(rows) / step)))
        ]
        return MinimalPairs(*([column[index] for index in sampled_rows] for column in self))


def read_pairs(benchmark: str, path: Path) -> MinimalPairs:
    readers = {"blimp": _read_blimp, "zhoblimp": _read_zhoblimp, "multiblimp": _read_multiblimp}
    rows = readers[benchmark](path)
    return MinimalPairs(*map(list, zip(*rows, strict=True)))


def _read_blimp(path: Path) -> Iterator[_Row]:
    with zipfile.ZipFile(path) as archive:
        return _parse_paradigm_files({name: archive.read(name) for name in archive.namelist()})


def _read_zhoblimp(path: Path) -> Iterator[_Row]:
    with tarfile.open(path) as archive:
        files = ((member.name, archive.extractfile(member)) for member in archive)
        return _parse_paradigm_files({name: file.read() for name, file in files if file})


def _parse_paradigm_files(members: dict[str, bytes]) -> Iterator[_Row]:
    """Yield the pairs in `members`, without validation: the archive matched its pinned digest."""
    for name in sorted(members):
        if re.fullmatch(r"\w+/\w[^/]*\.jsonl", name):
            for pair in map(json.loads, members[name].splitlines()):
                yield pair["sentence_good"], pair["sentence_bad"], pair["UID"]


def _read_multiblimp(path: Path) -> Iterator[_Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", strict=True)
        try:
            for row in rows:
                if None in row or None in row.values():
                    raise csv.Error("its cells do not match the header")
                yield row["sen"], row["wrong_sen"], row["phenomenon"]
            if rows.line_num < 2:
                raise csv.Error("no pairs")
        except (csv.Error, KeyError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}, line {rows.reader.line_num}: {error}. Replace it with MultiBLiMP's "
                "file: UTF-8, tab-separated, with the columns sen, wrong_sen and phenomenon."
            ) from None
