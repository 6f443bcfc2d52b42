"""The tables of a projection."""

from alembic import op
from sqlalchemy import BigInteger, Column, Text
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None


def upgrade() -> None:
    cursor = op.create_table(
        "cursor",
        Column("position", BigInteger, nullable=False),
        Column("hash", Text, nullable=False),
    )
    op.bulk_insert(cursor, [{"position": 0, "hash": "0" * 64}])
    op.create_table(
        "versions",
        Column("aggregate", Text(collation="C"), primary_key=True),
        Column("version", BigInteger, nullable=False),
    )
    op.create_table(
        "records",
        Column("kind", Text(collation="C"), primary_key=True),
        Column("id", Text(collation="C"), primary_key=True),
        Column("position", BigInteger, nullable=False),
        Column("stamp", JSONB, nullable=False),
        Column("body", JSONB, nullable=False),
    )
    op.create_index("records_in_order", "records", ["kind", "position"])
    op.create_table(
        "record_keys",
        Column("kind", Text(collation="C"), primary_key=True),
        Column("id", Text(collation="C"), primary_key=True),
        Column("field", Text(collation="C"), primary_key=True),
        Column("value", Text(collation="C"), nullable=False),
        Column("position", BigInteger, nullable=False),
    )
    op.create_index("record_keys_in_order", "record_keys", ["kind", "field", "value", "position"])
