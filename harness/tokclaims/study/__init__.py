"""A study runs a profile on a corpus. Its training and measurement jobs are cached in the store."""
