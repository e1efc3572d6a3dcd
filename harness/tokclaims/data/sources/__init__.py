"""External data: pinned to a revision, cached, and downloaded only on request."""
