import pytest

from tests.e2e.confinement.teams import Outsider, Team
from tests.e2e.study import customers


@pytest.fixture(scope="package")
def teams(stack):
    """Each has a holdout that is called `q3`."""
    theirs, own = Team(stack, "walrus"), Team(stack, "quokka")
    with theirs.client, own.client:
        yield theirs.study("q3").judge().start_study().work_on_events().gate(), own.study("q3")
        for job in ("backtest_id", "injection_test_id"):
            theirs.client.cancel(theirs.values[job])


@pytest.fixture(scope="package")
def _outsider(teams):
    theirs, own = teams
    name = theirs.values["holdout_id"] = f"{theirs.name}-holdout"
    labels = {theirs.values["label_id"]: "left"}
    theirs.client.add_dataset(
        customers(), name=name, entity="customer", labels=labels, holdout_id=name
    )
    theirs.client.record_look(name, note=name)
    return Outsider(own, theirs)


@pytest.fixture
def outsider(teams, _outsider):
    """An admin of one project, after whom the other's events are as they were."""
    before = teams[0].events()
    yield _outsider
    assert teams[0].events() == before
