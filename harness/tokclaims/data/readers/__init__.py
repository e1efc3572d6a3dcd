"""Readers that turn corpus files into batches of documents."""
