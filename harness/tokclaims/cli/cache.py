"""`tokclaims cache`."""

from tokclaims.engine import inventory
from tokclaims.engine.store import get_cache_directory
from tokclaims.formatting import format_megabytes, format_table

_AREA_LABELS = {
    "sources": "fetched evidence",
    "contents": "copies of corpora and files",
    "work": "counts, tokenisers, models, scores and pages",
    "kernels": "compiled kernels",
    "characters": "character tables",
}


def run_cache_command(prune: bool) -> str:
    """Describe the store's contents, after deleting the outdated entries if `prune` is true."""
    store = get_cache_directory()
    removed_entries = inventory.prune_outdated_entries(store) if prune else []
    entries = list(inventory.iter_cache_entries(store))
    rows = []
    for area, label in _AREA_LABELS.items():
        area_entries = [entry for entry in entries if entry.area == area]
        file_count = sum(entry.file_count for entry in area_entries)
        rows.append(
            [label, file_count, _format_size(area_entries), _format_outdated_size(area_entries)]
        )
    if prune:
        summary = f"Removed {_format_size(removed_entries)}. It now holds {_format_size(entries)}."
    else:
        summary = (
            f"It holds {_format_size(entries)}. `tokclaims cache --prune` would remove "
            f"{_format_outdated_size(entries)}, which other versions of the code or its libraries "
            "made."
        )
    table = format_table(["Holds", "Files", "Size", "Outdated"], rows)
    return f"The store is {store}.\n\n{table}\n\n{summary}"


def _format_size(entries: list[inventory.CacheEntry]) -> str:
    return format_megabytes(round(sum(entry.size_bytes for entry in entries), -3))


def _format_outdated_size(entries: list[inventory.CacheEntry]) -> str:
    return _format_size([entry for entry in entries if entry.is_outdated])
