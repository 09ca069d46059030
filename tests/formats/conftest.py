from pathlib import Path

import pytest

import leanbn


@pytest.fixture
def file_with(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def load_text(file_with):
    return lambda name, content, **options: leanbn.load(file_with(name, content), **options)


@pytest.fixture(scope="session")
def reports():
    return Path(__file__).parents[1] / "reports"


@pytest.fixture(scope="session")
def clinic(reports):
    return leanbn.load(reports / "clinic.bif")
