"""The ledger's two tables."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    # `body` holds the hashed bytes, and every other column is derived from the bodies. It is bytea
    # because jsonb reorders and rewrites what it stores.
    op.execute(
        """
        CREATE TABLE entries (
            position bigint PRIMARY KEY CHECK (position > 0),
            time timestamptz NOT NULL,
            aggregate_version integer NOT NULL,
            id text COLLATE "C" NOT NULL UNIQUE,
            type text COLLATE "C" NOT NULL,
            actor text COLLATE "C" NOT NULL,
            subject text COLLATE "C" NOT NULL,
            aggregate text COLLATE "C" NOT NULL,
            tower bytea NOT NULL,
            body bytea NOT NULL,
            UNIQUE (aggregate, aggregate_version)
        )
        """
    )
    op.execute("CREATE INDEX ON entries (time)")
    op.execute("CREATE INDEX ON entries (type, position)")
    op.execute("CREATE INDEX ON entries (actor, position)")
    op.execute("CREATE INDEX ON entries (subject, position)")
    op.execute(
        """
        CREATE TABLE mentions (
            position bigint NOT NULL,
            id text COLLATE "C" NOT NULL,
            PRIMARY KEY (id, position)
        )
        """
    )
