"""Encoders for each corpus file format, and a checked way to read documents back."""

import csv
import gzip
import io
import json
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.texts import read_batches

# A timestamp would make parametrised test ids differ between xdist workers.
compress_gzip = partial(gzip.compress, mtime=0)


def encode_jsonl(texts, key="text"):
    return "".join(json.dumps({"id": [1], key: text}) + "\n" for text in texts).encode()


def encode_csv(texts, key="text", delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", key), *enumerate(texts)])
    return file.getvalue().encode()


def encode_parquet(texts, key="text", **options):
    file = io.BytesIO()
    pq.write_table(pa.table({"id": range(len(texts)), key: texts}), file, **options)
    return file.getvalue()


def compress_zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def encode_json(texts, key="text"):
    return json.dumps([{"id": [1], key: text} for text in texts], indent=2).encode()


def encode_arrow(texts, key="text", writer=pa.ipc.new_stream):
    file = io.BytesIO()
    table = pa.table({"id": range(len(texts)), key: texts})
    with writer(file, table.schema) as stream:
        stream.write_table(table, max_chunksize=3)
    return file.getvalue()


def read_all_documents(*paths, **options):
    """Return the documents under `paths`, asserting that no batch is a slice or has nulls."""
    documents = []
    for batch in read_batches(paths, **options):
        assert (batch.type, batch.offset, batch.null_count) == (pa.large_string(), 0, 0)
        offsets = np.frombuffer(batch.buffers()[1], np.int64)
        assert (offsets[0], offsets[-1]) == (0, batch.buffers()[2].size)
        documents += batch.to_pylist()
    return documents
