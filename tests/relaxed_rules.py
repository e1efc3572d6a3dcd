"""A pytest plugin that lets a miniature study be judged, although it is far too small for that.

A test of these preconditions disables it with `-p no:tests.relaxed_rules`.
"""

import pytest


def pytest_configure(config):
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    # The defining module is last, so that the others import the real value, which is restored.
    for module in (
        "claims.judging",
        "tokclaims.analysis.intrinsic_tables",
        "tokclaims.study.profile",
    ):
        patch.setattr(f"{module}.MIN_DOCUMENT_COUNT", 1)
    patch.setattr("tokclaims.analysis.paired_scores.beats_unigram_baseline", lambda *_: True)
