"""An authority's timestamps on checkpoints."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    # `last_hash` commits to every entry up to `size`. After a restart with lost entries, it tells
    # the timestamps that still hold from those of the lost branch.
    op.execute(
        """
        CREATE TABLE timestamps (
            size bigint NOT NULL,
            last_hash bytea NOT NULL,
            time timestamptz NOT NULL,
            checkpoint text NOT NULL,
            response bytea NOT NULL,
            PRIMARY KEY (size, last_hash, time)
        )
        """
    )
