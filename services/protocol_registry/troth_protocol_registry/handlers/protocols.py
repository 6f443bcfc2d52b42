"""Declaring and withdrawing protocols."""

import asyncio
from functools import partial

from troth_contracts.declarations import ProtocolRecord, Withdrawal
from troth_contracts.holdouts import Look
from troth_contracts.protocol import ProtocolTerms
from troth_domain import protocols
from troth_domain.commands import Caller
from troth_domain.datasets import DATASETS
from troth_domain.definitions.catalog import definition_of
from troth_domain.protocols import PROTOCOLS, DeclareProtocol, WithdrawProtocol
from troth_domain.scorers import COMPARATORS
from troth_domain.scores import SCORES, not_replaced
from troth_domain.terms import resolve_terms
from troth_ledger.canonical import content_id
from troth_protocol_registry import table_work
from troth_protocol_registry.context import RegistryContext
from troth_records.loading import labels_of
from troth_records.sealed import SealedInputs, sealed_dataset, tables_by_scorer
from troth_runtime.commands import loader
from troth_runtime.projection.read_model import ReadModel
from troth_runtime.runtime import Runtime


async def load_declared(terms: ProtocolTerms, records: ReadModel) -> ProtocolRecord | None:
    """The first protocol with these terms, whichever release it was declared under."""
    found = await records.find_each(PROTOCOLS, protocols.ids_under_each_method(terms))
    return next(filter(None, found.values()), None)


async def declare(context: RegistryContext, caller: Caller, asked: ProtocolTerms) -> ProtocolRecord:
    runtime = context.runtime
    protocols.check_may_declare(caller, asked)
    records = await runtime.current()
    labels = await labels_of(records, asked.labels)
    await records.get_each(COMPARATORS, asked.comparator_ids)
    resolved = resolve_terms(asked, labels, await asyncio.to_thread(definition_of, asked))
    terms, pinned = resolved.terms, tuple[str, ...]()
    if terms.order == "before_answers" and not await load_declared(terms, records):
        pinned = await _pin_winnable(context, caller, terms, records)
    command = DeclareProtocol(caller, resolved, pinned)
    done = await runtime.execute(command, protocols.declare, partial(load_declared, terms), records)
    return done.state or await runtime.get(
        PROTOCOLS, protocols.protocol_id(terms), at=done.position
    )


async def withdraw(runtime: Runtime, protocol_id: str, command: WithdrawProtocol) -> Withdrawal:
    done = await runtime.execute(command, protocols.withdraw, loader(PROTOCOLS, protocol_id))
    protocol = await runtime.get(PROTOCOLS, protocol_id, at=done.position)
    assert protocol.withdrawal is not None
    return protocol.withdrawal


async def _pin_winnable(
    context: RegistryContext, caller: Caller, terms: ProtocolTerms, records: ReadModel
) -> tuple[str, ...]:
    """The comparators' sealed scores, once a perfect candidate has been shown to beat them."""
    dataset = await records.get(DATASETS, terms.dataset_id or "")
    comparators = await records.get_each(COMPARATORS, terms.comparator_ids)
    scores = await records.list(
        SCORES, dataset_id=dataset.dataset_id, scorer_id=set(comparators), split="test"
    )
    scores = not_replaced(scores)
    labels = await labels_of(records, terms.labels)
    pinned = protocols.scores_to_pin(terms, dataset, comparators, scores, labels)
    sealed = SealedInputs(
        terms,
        labels,
        await sealed_dataset(context.runtime.blobs, records, dataset),
        tables_by_scorer(terms, scores),
        {id_: comparator.name for id_, comparator in comparators.items()},
    )
    await context.workers.run(table_work.check_references, sealed)
    protocol_id = protocols.protocol_id(terms)
    if terms.human_check:
        return pinned  # The judge's scores do not say what people will make of a reference.
    look = Look(
        access_id=content_id("acc", [protocol_id, pinned, sealed.dataset.erasures]),
        dataset_id=dataset.dataset_id,
        purpose="winnability",
        protocol_id=protocol_id,
        scores_ids=pinned,
    )
    await context.looks.take(caller, look)
    await context.workers.run(table_work.check_winnable, sealed)
    return pinned
