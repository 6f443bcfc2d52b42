"""The indexes that find an entry by a name or by its hash, and a suite's baselines."""

from contextlib import suppress

from alembic import op

from troth_audit.names import lexemes_of

revision = "0007"
down_revision = "0006"

_READ = "SELECT position, body FROM ledger WHERE position > $1 ORDER BY position LIMIT 2000"
_WRITE = """
INSERT INTO names SELECT unnest($1::bigint[]),
                         array_to_tsvector(string_to_array(unnest($2::text[]), ' '))
"""


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    # Building these holds appends back until the commit, so no entry can miss the table of names.
    run("CREATE INDEX ledger_by_hash ON ledger (substring(tower, 1, 8))")
    run(
        """CREATE INDEX ledger_by_suite ON ledger
           ((data_field(body, 'suite') COLLATE "C"), (project || ''), position)
           WHERE type > 'troth.baseline.recorded.v' AND type < 'troth.baseline.recorded.w'"""
    )
    run("CREATE TABLE names (position bigint NOT NULL, lexemes tsvector NOT NULL)")
    after = 0
    while rows := run(_READ, (after,)).all():
        found = {}
        for position, body in rows:
            with suppress(ValueError):  # The scan reports a row that holds no entry.
                if lexemes := lexemes_of(bytes(body)):
                    found[position] = lexemes
        run(_WRITE, ([*found], [*found.values()]))
        after = rows[-1].position
    run("CREATE INDEX names_by_position ON names (position)")
    # Each search reads the list of pending rows, and one append empties it, so it is kept short.
    run("CREATE INDEX names_by_word ON names USING gin (lexemes) WITH (gin_pending_list_limit=128)")
