import pytest


@pytest.fixture(autouse=True)
def single_thread(monkeypatch):
    """On these small inputs, starting a thread pool for each pass costs more than the pass.

    `test_trainer.py` checks that the thread count does not change any file.
    """
    monkeypatch.setenv("TOKCLAIMS_THREADS", "1")
