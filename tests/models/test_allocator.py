import os
import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource, sys
from tokclaims.models.allocator import retain_freed_memory
if sys.argv[1] == "retain":
    retain_freed_memory()
start = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
for _ in range(100):
    b"x" * 1_000_000
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - start)
"""


def count_page_faults(mode):
    environment = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}  # as Dask's nanny sets it
    return int(subprocess.check_output([sys.executable, "-c", SCRIPT, mode], env=environment))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="tests glibc's allocator")
def test_freed_memory_is_reused_despite_a_trim_threshold_in_the_environment():
    assert count_page_faults("retain") < count_page_faults("default") / 10
