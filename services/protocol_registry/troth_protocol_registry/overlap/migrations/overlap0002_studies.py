"""The index of studies' rows. It starts empty, and the registry fills it from the batches."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "overlap0002"
down_revision = "overlap0001"


def upgrade() -> None:
    op.create_table(
        "study_heads",
        Column("study_id", Text(collation="C"), primary_key=True),
        Column("position", BigInteger, nullable=False),
        Column("entry", Text, nullable=False),
    )
    op.create_table(
        "study_buckets",
        Column("study_id", Text(collation="C"), primary_key=True),
        Column("bucket", Integer, primary_key=True),
        Column("items", LargeBinary, nullable=False),
    )
    # Hashes do not compress. A bucket stays in its page for as long as it fits, and grows there.
    op.execute("ALTER TABLE study_buckets SET (fillfactor = 50, toast_tuple_target = 8160)")
    op.execute("ALTER TABLE study_buckets ALTER items SET STORAGE EXTERNAL")
