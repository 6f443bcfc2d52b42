"""These tests erase entities and alter blobs, so they have a stack of their own."""

import pytest

import troth
from tests.stack import running_stack


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    with running_stack(tmp_path_factory.mktemp("event-data")) as stack:
        yield stack


@pytest.fixture(scope="package")
def client(stack):
    with troth.Client(stack.url, stack.token) as client:
        yield client


@pytest.fixture(scope="package")
def author(stack):
    with troth.Client(stack.url, stack.tokens["author"]) as client:
        yield client
