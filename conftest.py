"""Runs every example in the README and the manual, each page in a folder of its own."""

import pytest

from tests.manual import reader


@pytest.fixture(scope="module")
def scratch_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("page"))
        yield


pytest_collect_file = reader(patterns=["*.md"], fixtures=["scratch_folder"]).pytest()
