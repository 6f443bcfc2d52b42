"""Names, tables and roles, through the Python clients."""

import asyncio

import numpy as np
import pytest

import troth
from tests.e2e.study import Study, customers, refused, unique


def test_every_kind_of_table_is_the_same_dataset(client, tmp_path):
    study, rows = Study(client).declare(), customers(50)
    rows.write_csv(tmp_path / "rows.csv")
    tables = [
        rows,
        rows.lazy(),
        rows.to_pandas().set_index("customer"),
        rows.to_arrow(),
        rows.to_dict(as_series=False),
        tmp_path / "rows.csv",
        str(tmp_path / "rows.csv"),
    ]
    assert len({study.add(table).dataset_id for table in tables}) == 1
    with refused("unreadable_table"):
        study.add(np.zeros(3))


async def test_the_asynchronous_client_does_the_main_job_by_names(stack):
    study, rows, name = Study(None), customers(), unique("same name")
    async with troth.AsyncClient(stack.url, stack.token) as client:
        await client.declare(study.terms)
        await client.add_dataset(rows, name=name, entity="customer", labels={study.label: "left"})
        await client.add_model(name, name, configuration={"depth": np.int64(3)})
        await asyncio.gather(
            client.add_scores(rows, name, column="good"),
            client.add_scores(rows, study.comparator, column="current", dataset=name),
        )
        evaluation = await client.evaluate(name)
    assert (evaluation.overall, evaluation.confirmatory) == ("pass", True)


def test_an_ambiguous_name_lists_its_matches(client):
    study, name = Study(client).declare(), unique("gbdt")
    dataset = study.add(customers(50))
    first, second = (client.add_model(name, dataset, version=version) for version in "12")
    with refused("ambiguous_name") as caught:
        client.evaluate(name)
    assert all(model.model_id in caught.value.detail for model in (first, second))
    assert client.model(f"{name}@2") == second
    with refused("name_unknown") as caught:
        client.model(f"{name}@3")
    assert f"{name}@2" in caught.value.detail


def test_a_protocol_is_never_chosen_among_several(client):
    study, rows = Study(client).declare(), customers(50)
    other = client.declare(study.terms | {"name": unique("other")})
    study.add(rows)
    with refused("choice_required") as caught:
        client.evaluate(study.seal(rows))
    assert other.protocol_id in caught.value.detail


def test_a_protocol_tells_apart_labels_of_one_name(client):
    study = Study(client).declare()
    client.add_label(study.label, classes=["Yes", "No"])
    with refused("ambiguous_name"):
        study.add(customers(50))
    assert study.add(customers(50), protocol=study.protocol).labels == study.protocol.terms.labels


@pytest.mark.parametrize("name", ["a/b?c=d#e", "..", "100% & más", "x/accesses"])
def test_a_name_stays_text_in_a_path_or_a_query(client, name):
    study = Study(client, name=unique(name)).declare()
    dataset = study.add(customers(50), holdout_id=name)
    assert client.protocol(study.name) == study.protocol
    look = client.record_look(name, note=study.name)
    assert look.holdout_id == name
    assert look in client.holdout_accesses(dataset)


def test_an_author_needs_a_steward_for_the_dataset(stack, client):
    with troth.Client(stack.url, stack.tokens["author"]) as author:
        study, rows = Study(author).declare(), customers()
        with pytest.raises(troth.PermissionDenied):
            study.add(rows)
        study.dataset = client.add_dataset(
            rows, name=unique("rows"), entity="customer", labels={study.label: "left"}
        )
        evaluation = author.evaluate(study.seal(rows.drop("left")))
    assert (evaluation.actor, evaluation.confirmatory) == ("author", True)
