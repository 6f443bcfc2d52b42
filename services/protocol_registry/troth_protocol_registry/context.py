"""The registry's name, what it projects, and what its routes and handlers are given."""

from dataclasses import dataclass
from typing import Annotated

from troth_domain.erasures import LIST_PARTS
from troth_domain.evaluations import EVALUATIONS
from troth_domain.holdouts import ACCESSES, RESTARTS
from troth_domain.overlap_sources import KEPT_SKETCHES, OVERLAP_SOURCES
from troth_domain.replacements import REPLACEMENTS
from troth_domain.slots import MOVES
from troth_domain.steps import STEPS
from troth_domain.studies import BATCHES, STUDIES
from troth_protocol_registry.handlers.looks import Looks
from troth_protocol_registry.storage.sweeper import Sweeper
from troth_protocol_registry.studies.opening import StudyWatch
from troth_records.loading import REGISTERED
from troth_runtime.context import WorkerContext
from troth_runtime.http.routing import running
from troth_runtime.projection.batch import Projection

NAME = "protocol-registry"
PROJECTION = Projection(
    [
        *REGISTERED,
        MOVES,
        ACCESSES,
        OVERLAP_SOURCES,
        RESTARTS,
        STEPS,
        EVALUATIONS,
        STUDIES,
        BATCHES,
        LIST_PARTS,
        REPLACEMENTS,
        KEPT_SKETCHES,
    ]
)


@dataclass(frozen=True)
class RegistryContext(WorkerContext):
    looks: Looks
    holdout_key: bytes
    studies: StudyWatch
    sweeper: Sweeper


Context = Annotated[RegistryContext, running(NAME)]
