"""A pytest plugin that pins the digests of fake released tokenisers in place of the real ones."""

import hashlib
import os
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from tokclaims.data.sources.catalogue import RELEASED_FILES

# Names the directory of fake files, laid out as a mirror. It defaults to TOKCLAIMS_MIRROR.
DIRECTORY_VARIABLE = "FAKE_CATALOGUE_DIRECTORY"


@contextmanager
def substitute_catalogue(environment):
    directory = environment.get(DIRECTORY_VARIABLE) or environment.get("TOKCLAIMS_MIRROR")
    fake_files = {
        name: file._replace(sha256=hashlib.sha256(path.read_bytes()).hexdigest())
        for name, file in RELEASED_FILES.items()
        if directory and (path := Path(directory, "released", name)).is_file()
    }
    with mock.patch.dict(RELEASED_FILES, fake_files):
        yield


def pytest_configure(config):
    substitution = substitute_catalogue(os.environ)
    substitution.__enter__()
    config.add_cleanup(lambda: substitution.__exit__(None, None, None))
