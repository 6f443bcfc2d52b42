"""The indexes behind the console's filters. Each covers one type of event, and no other."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # PostgreSQL calls convert_from stable only because a conversion can be redefined, and UTF8 to
    # UTF8 has none. `left` keeps a value within an index's row, so that no append can fail on it.
    op.execute(
        """
        CREATE FUNCTION data_field(body bytea, name text) RETURNS text
        LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
        AS $$ SELECT left(convert_from(body, 'UTF8')::jsonb -> 'data' ->> name, 200) $$
        """
    )
    for kind, field in (("verdict.issued", "overall"), ("holdout.accessed", "holdout_id")):
        op.execute(
            f"""
            CREATE INDEX entries_by_{field} ON entries
            ((data_field(body, '{field}') COLLATE "C"), position) WHERE type = 'troth.{kind}.v1'
            """
        )
