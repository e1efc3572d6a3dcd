"""Counts for the paper's qualitative examples, by tokeniser name, and margins that mark a tie."""

from collections import Counter
from collections.abc import Mapping, Sequence

from tokclaims.analysis.outputs import CheckInput
from tokclaims.analysis.vocabulary_tables import get_method_name
from tokclaims.formatting import Phrase
from tokclaims.study.released import File
from tokclaims.study.results import StudyResults


def count_example_tokens(results: StudyResults, files: Sequence[File], text: str) -> dict[str, int]:
    return {get_method_name(file): len(results.file(file).tokenise_text(text)) for file in files}


def count_exclusive_entries(results: StudyResults, files: Sequence[File]) -> dict[str, int]:
    """Return how many entries of each of `files` are in none of the others."""
    file_counts = Counter(entry for file in files for entry in results.entries(file))
    return {
        get_method_name(file): sum(file_counts[entry] == 1 for entry in results.entries(file))
        for file in files
    }


def compute_count_margin(
    counts: Mapping[str, int], lower: Sequence[str], higher: Sequence[str]
) -> CheckInput[int]:
    """Return the least of `counts` among the names in `higher`, minus the greatest in `lower`."""
    lower_name = max(lower, key=counts.__getitem__)
    higher_name = min(higher, key=counts.__getitem__)
    margin = counts[higher_name] - counts[lower_name]
    template = f"{'' if margin else 'a tie: '}{lower_name} {{lower:,}}, {higher_name} {{higher:,}}"
    detail = Phrase(template, lower=counts[lower_name], higher=counts[higher_name])
    return CheckInput(margin, detail)
