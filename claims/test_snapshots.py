"""Snapshots of the retrained tokenisers, by every recipe, and of the authors' released files."""

from itertools import groupby, product, starmap

import pytest
from syrupy.assertion import SnapshotAssertion

from claims.printed import EXAMPLES
from fixtures.cases import CaseFactory, each
from tokclaims.analysis.snapshots import (
    EntryList,
    Listing,
    create_released_listing,
    create_retrained_listing,
    describe_change,
)
from tokclaims.study.profile import Profile, SnapshotKind
from tokclaims.study.released import ABLATIONS, FILES, File
from tokclaims.study.results import StudyResults
from tokclaims.study.retrained import SEED_VOCABULARIES, Order, order
from tokclaims.tokenisers.methods import METHODS, PAPER_METHODS, TOP_DOWN_METHODS

pytestmark = pytest.mark.snapshots


def build_entry_list(size: int) -> EntryList:
    """Return every method and recipe at `size`. A name with no suffix is the authors' recipe."""
    names = {order(key, size): method.name for key, method in METHODS.items()}
    for key, method in METHODS.items():
        names.setdefault(order(key, size, "complete"), f"{method.name} (complete seed)")
        names.setdefault(Order(key, size, method.default_recipe), f"{method.name} (default)")
    return EntryList(orders=list(names), names=list(names.values()))


def list_retrained_listings(profile: Profile) -> list[Listing]:
    recipes = list(product(SEED_VOCABULARIES, PAPER_METHODS))
    return [
        create_retrained_listing([order(method, size, seed) for seed, method in recipes])
        for size in profile.sizes
    ]


def list_released_listings(profile: Profile) -> list[Listing]:
    """Return one listing per size, and one for the ablations.

    The ablations are separate because the authors' latest commit does not include them.
    """
    groups = {size: list(files) for size, files in groupby(FILES, lambda file: file.size)}
    groups["ablations"] = [*(File(method, "128k") for method in TOP_DOWN_METHODS), *ABLATIONS]
    return list(starmap(create_released_listing, groups.items())) if profile.released else []


def mark_snapshot_cases(kind: SnapshotKind, list_cases: CaseFactory) -> pytest.MarkDecorator:
    return each(lambda profile: list_cases(profile) if kind in profile.snapshots else [])


@mark_snapshot_cases("entries", lambda profile: list(map(build_entry_list, profile.sizes)))
@pytest.mark.snapshots(describe=describe_change)
def test_entries(
    case: EntryList, retrained: StudyResults, snapshot_lines: SnapshotAssertion
) -> None:
    assert "".join(case.format_lines(retrained)) == snapshot_lines


@mark_snapshot_cases("overlaps", list_retrained_listings)
def test_overlaps(
    case: Listing, retrained: StudyResults, snapshot_lines: SnapshotAssertion
) -> None:
    assert "".join(case.format_overlaps(retrained)) == snapshot_lines


@mark_snapshot_cases("examples", list_retrained_listings)
def test_examples(
    case: Listing, retrained: StudyResults, snapshot_lines: SnapshotAssertion
) -> None:
    assert "".join(case.format_examples(retrained, EXAMPLES)) == snapshot_lines


@mark_snapshot_cases("overlaps", list_released_listings)
def test_released_overlaps(
    case: Listing, released: StudyResults, snapshot_lines: SnapshotAssertion
) -> None:
    assert "".join(case.format_overlaps(released)) == snapshot_lines


@mark_snapshot_cases("examples", list_released_listings)
def test_released_examples(
    case: Listing, released: StudyResults, snapshot_lines: SnapshotAssertion
) -> None:
    assert "".join(case.format_examples(released, EXAMPLES)) == snapshot_lines
