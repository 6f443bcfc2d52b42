"""The verdict service's name, what it projects, and what its routes are given."""

from typing import Annotated

from troth_domain.baselines import BASELINES, BYPASSES, QUARANTINES, RESULTS, RUNS
from troth_domain.evaluations import EVALUATIONS
from troth_domain.studies import STUDIES
from troth_domain.verdicts import VERDICTS
from troth_domain.webhooks import WEBHOOKS
from troth_records.loading import REGISTERED
from troth_runtime.context import ServiceContext
from troth_runtime.http.routing import running
from troth_runtime.projection.batch import Projection

NAME = "verdict"
PROJECTION = Projection(
    [
        *REGISTERED,
        EVALUATIONS,
        STUDIES,
        VERDICTS,
        WEBHOOKS,
        BASELINES,
        RESULTS,
        BYPASSES,
        QUARANTINES,
        RUNS,
    ]
)

Context = Annotated[ServiceContext, running(NAME)]
