"""Count tables: a corpus as its distinct pretokens and how often each occurs, in Parquet."""

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokclaims.data.count_metadata import encode_metadata
from tokclaims.data.documents import to_int64_array, wrap_string_array
from tokclaims.data.pretokens.counts import PretokenCounts


def encode_count_table(pretokens: PretokenCounts) -> bytes:
    """Return `pretokens` as a Parquet file, sorted by descending count and then by bytes."""
    rows = pretokens.to_sorted()
    rows = rows.take_rows(np.argsort(-rows.counts, kind="stable"))
    columns = [wrap_string_array(rows.text, rows.offsets), to_int64_array(rows.counts)]
    table = pa.Table.from_arrays(columns, ["text", "count"])
    sink = pa.BufferOutputStream()
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(sink, table.schema, write_page_checksum=True, **options) as writer:
        writer.write_table(table)
        # In the footer, not the schema, so that a program that rewrites the table drops it.
        writer.add_key_value_metadata(encode_metadata(pretokens.pretokeniser_config))
    return sink.getvalue().to_pybytes()
