"""Pre-tokenisation of documents, and counting of their distinct pretokens."""
