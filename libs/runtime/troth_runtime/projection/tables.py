"""The tables of a projection, as queries see them. The migrations beside this file make them."""

from sqlalchemy import BigInteger, Integer, Text, cast, column, literal_column, table
from sqlalchemy.dialects.postgresql import JSONB

cursor = table(
    "cursor",
    column("position", BigInteger),
    column("entry_hash", Text),
    column("revision", Integer),
)
versions = table("versions", column("aggregate", Text), column("version", BigInteger))
records = table(
    "records",
    column("kind", Text),
    column("id", Text),
    column("position", BigInteger),
    column("stamp", JSONB),
    column("body", JSONB),
)
record_keys = table(
    "record_keys",
    column("kind", Text),
    column("id", Text),
    column("field", Text),
    column("value", Text),
    column("position", BigInteger),
)

STATE = "cursor.xmin::text || cursor.entry_hash"
"""Names what a projection holds. Each write and each rebuild writes the cursor's row anew."""
state = literal_column(STATE, Text)
record_json = cast(records.c.stamp.concat(records.c.body), Text)
record_project = literal_column("coalesce(records.body ->> 'project', 'default')", Text)
"""Written as the index `records_by_project` has it."""
