"""The evaluation service's name, what it projects, and what its routes are given."""

from typing import Annotated

from troth_domain.evaluations import EVALUATIONS, TRIALS
from troth_domain.studies import STUDIES
from troth_records.loading import REGISTERED
from troth_runtime.context import WorkerContext
from troth_runtime.http.routing import running
from troth_runtime.projection.batch import Projection

NAME = "evaluation"
PROJECTION = Projection([*REGISTERED, EVALUATIONS, TRIALS, STUDIES])

Context = Annotated[WorkerContext, running(NAME)]
