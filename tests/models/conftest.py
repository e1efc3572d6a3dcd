import pytest
import torch


@pytest.fixture(autouse=True)
def single_threaded_torch():
    """Use one thread, as jobs do. Tiny models also run far slower on several threads."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(previous_count)
