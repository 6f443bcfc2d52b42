"""These tests erase entities and alter blobs, so they have a stack of their own."""

import pytest

import troth
from tests.object_store import object_store
from tests.stack import running_stack


@pytest.fixture(scope="package")
def lake():
    with object_store() as server:
        yield server


@pytest.fixture(scope="package")
def stack(tmp_path_factory, lake):
    sources = {"TROTH_SOURCES": '{"default": ["s3://lake/open/", "gs://lake/open"]}'}
    # A shop has two or three partitions. With one thread, no job starts processes for its own.
    environment = lake.environment | sources | {"TROTH_PARTITION_ROWS": "300", "TROTH_THREADS": "1"}
    with running_stack(tmp_path_factory.mktemp("event-data"), environment) as stack:
        yield stack


@pytest.fixture(scope="package")
def client(stack):
    with troth.Client(stack.url, stack.token) as client:
        yield client


@pytest.fixture(scope="package")
def author(stack):
    with troth.Client(stack.url, stack.tokens["author"]) as client:
        yield client
