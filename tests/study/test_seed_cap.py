from dataclasses import replace

import pytest

from tests import small_project
from tokclaims.study import retrained
from tokclaims.tokenisers.methods import METHODS


def test_the_cap_is_lifted_where_the_seed_reaches_it(tmp_path, monkeypatch):
    """The cap is lowered to 900 pieces, which a small corpus reaches."""
    monkeypatch.setattr(retrained, "MAX_SEED_PIECES", 900)
    for key in ("topdowncomp", "unigramlm"):
        capped = replace(METHODS[key].default_recipe, seed_pieces=900)
        monkeypatch.setitem(METHODS, key, METHODS[key]._replace(default_recipe=capped))
    project = small_project.Project(
        tmp_path, small_project.TOKENISERS_ONLY_PROFILE, ["seed_mechanism"]
    )
    project.run_claims("--corpus=text.jsonl")
    rows = project.read_table_rows("seed-mechanism", "grid")[11:]
    for name in ("TopDownComp", "UnigramLM"):
        capped_row, uncapped_row = [row for row in rows if row["top_down"] == name][:2]
        assert (capped_row["cap"], uncapped_row["cap"]) == ("kept", "lifted")
        checks = project.read_claim_entry("seed-mechanism")["checks"]
        (check,) = [c for c in checks if c["id"] == f"lifting_the_cap_closes[{name}]"]
        assert check["measured"] == pytest.approx(
            100 * (1 - uncapped_row["gap"] / capped_row["gap"])
        )
        assert uncapped_row["gap"] != capped_row["gap"]
