"""A small trained file for each method, shared between test modules."""

from functools import cache

from tests.texts import DEFAULT_RECIPES, count_documents, read_speeches, train_to_size

EXAMPLE_VOCAB_SIZE = 1000


@cache
def train_example_json(method):
    pretokens = count_documents([*read_speeches(0, 10), "世界 <|endoftext|> aaaa " * 50])
    return train_to_size(DEFAULT_RECIPES[method], pretokens, EXAMPLE_VOCAB_SIZE).data
