"""Each entry's project, in the table, the indexes and the views.

A replica of 0.1.0 ignores a token's project. Its every read and append begins at `entries`, so the
table's new name stops it: it turns unready, and has a sender try again elsewhere.

`project || ''` is a second key for the same value. It follows a type or an actor in their indexes,
and never draws a query to the index that `project` leads. No view follows an id out of its project,
since a user's text can hold any id.
"""

from alembic import op

revision = "0005"
down_revision = "0004"


def _of_kind(kind: str) -> str:
    return f"(type > 'troth.{kind}.v' AND type < 'troth.{kind}.w')"


_IS_VERDICT = "type = 'troth.verdict.issued.v1'"
_IS_ACCESS = _of_kind("holdout.accessed")
_JOBS = ("evaluation", "trial", "backtest", "injection_test")
# A study that ends with no evaluation is an attempt of a single entry.
_IS_LAUNCH = " OR ".join(
    map(_of_kind, (*(f"{job}.requested" for job in _JOBS), "study.stopped", "look.failed"))
)
_IDS_IN_BODY = """regexp_matches(encode(body, 'escape'), '"([a-z]{3}_[0-9a-f]{32})"', 'g')"""

_EVENTS = """
SELECT position, time, id, type, actor, subject, aggregate, aggregate_version,
       encode(substring(tower FOR 32), 'hex') AS hash,
       document ->> 'topic' AS topic, document -> 'data' AS data, entry, project
FROM ledger,
     LATERAL (SELECT convert_from(body, 'UTF8') AS entry,
                     convert_from(body, 'UTF8')::jsonb AS document) AS decoded
"""

_TIMELINE = f"""
SELECT related.timeline_of, event.*
FROM (SELECT id AS timeline_of, position FROM mentions
      UNION
      SELECT named.timeline_of, about.position
      FROM (SELECT DISTINCT mentions.id AS timeline_of, found[1] AS id, project
            FROM mentions,
                 LATERAL (SELECT body, project FROM ledger WHERE position = mentions.position
                          OFFSET 0) AS e,
                 {_IDS_IN_BODY} AS found) AS named,
           LATERAL (SELECT position FROM ledger
                    WHERE subject = named.id AND project || '' = named.project OFFSET 0) AS about
      ) AS related,
     LATERAL (SELECT * FROM events WHERE position = related.position OFFSET 0) AS event
"""

_LINEAGE = f"""
SELECT root.subject AS lineage_of, event.*
FROM (SELECT subject, project, max(position) AS last FROM ledger GROUP BY subject, project) AS root,
     LATERAL (WITH RECURSIVE reached (id) AS (
                  SELECT root.subject
                  UNION
                  SELECT found[1] COLLATE "C"
                  FROM reached,
                       LATERAL (SELECT body FROM ledger
                                WHERE subject = reached.id AND position + 0 <= root.last
                                  AND project || '' = root.project
                                OFFSET 0) AS e,
                       {_IDS_IN_BODY} AS found)
              SELECT id FROM reached) AS ancestor,
     LATERAL (SELECT * FROM events
              WHERE subject = ancestor.id AND position + 0 <= root.last
                AND project || '' = root.project
              OFFSET 0) AS event
"""

_ATTEMPTS = f"""
SELECT launch.position, launch.time, launch.actor,
       coalesce(study.kind, split_part(launch.type, '.', 2)) AS kind,
       launch.subject AS job_id, launch.data ->> 'protocol_id' AS protocol_id,
       launch.data ->> 'model_id' AS model_id, launch.data ->> 'dataset_id' AS dataset_id,
       (SELECT count(*) FROM ledger
        WHERE subject = launch.subject AND project || '' = launch.project
          AND type LIKE '%.started.v%'
          AND position + 0 BETWEEN launch.position AND coalesce(ending.position, position)
       ) AS tries,
       CASE coalesce(split_part(ending.type, '.', 3), study.verb, '')
            WHEN '' THEN 'running' WHEN 'failed' THEN 'failed' WHEN 'requested' THEN 'resumed'
            ELSE 'succeeded' END AS status,
       coalesce(ending.data ->> 'reason', study.reason) AS reason,
       ending.data ->> 'overall' AS overall,
       ending.data -> 'confirmatory' = 'true' AS confirmatory,
       coalesce(ending.position, study.position) AS ended_position,
       launch.project
FROM (SELECT * FROM events WHERE {_IS_LAUNCH}) AS launch
LEFT JOIN LATERAL (SELECT 'study' AS kind, 'failed' AS verb, launch.position,
                          coalesce(launch.data ->> 'reason', 'stopped') AS reason
                   WHERE launch.type NOT LIKE '%.requested.v%') AS study ON true
LEFT JOIN LATERAL (SELECT position, type, data FROM events
                   WHERE subject BETWEEN launch.subject AND launch.subject
                     AND project || '' = launch.project AND position > launch.position
                     AND split_part(type, '.', 3) IN ('requested', 'failed', 'completed', 'issued')
                   ORDER BY subject, position LIMIT 1) AS ending ON true
WHERE launch.data -> 'failed_attempt' IS DISTINCT FROM 'false'
"""

_STATES = """
SELECT subject,
       (SELECT split_part(type, '.', 2) FROM ledger AS first
        WHERE first.subject BETWEEN latest.subject AND latest.subject
          AND first.project || '' = latest.project
        ORDER BY subject, position LIMIT 1) AS kind,
       position, time, type AS last_event,
       (SELECT position FROM ledger AS later
        WHERE later.subject BETWEEN latest.subject AND latest.subject
          AND later.project || '' = latest.project AND later.position > latest.position
        ORDER BY subject, position LIMIT 1) AS until_position,
       (SELECT coalesce(jsonb_object_agg(key, value ORDER BY position), '{}')
        FROM events, jsonb_each(data)
        WHERE events.subject = latest.subject AND events.project || '' = latest.project
          AND events.position + 0 <= latest.position) AS fields,
       project
FROM ledger AS latest
"""

_VERDICTS = f"""
SELECT position, time, subject AS report_id, data ->> 'protocol_id' AS protocol_id,
       data ->> 'model_id' AS model_id, data ->> 'dataset_id' AS dataset_id,
       data ->> 'artifact_digest' AS artifact_digest, data ->> 'overall' AS overall,
       data -> 'confirmatory' = 'true' AS confirmatory,
       data ->> 'protocol_fingerprint' AS protocol_fingerprint,
       data ->> 'report_fingerprint' AS report_fingerprint, project
FROM events WHERE {_IS_VERDICT}
"""

_ACCESSES = f"""
SELECT position, time, actor, subject AS access_id, data ->> 'holdout_id' AS holdout_id,
       data ->> 'dataset_id' AS dataset_id, data ->> 'partition' AS partition,
       data ->> 'purpose' AS purpose, data ->> 'protocol_id' AS protocol_id,
       data ->> 'model_id' AS model_id, data ->> 'job_id' AS job_id, data -> 'standing' AS standing,
       project
FROM events WHERE {_IS_ACCESS}
"""

_VIEWS = {
    "events": _EVENTS,
    "timeline": _TIMELINE,
    "lineage": _LINEAGE,
    "attempts": _ATTEMPTS,
    "states": _STATES,
    "verdicts": _VERDICTS,
    "accesses": _ACCESSES,
}
_IN_PROJECT = "(project || ''), position"
_INDEXES = {
    "project": "(project, position)",
    "type": f"(type, {_IN_PROJECT})",
    "actor": f"(actor, {_IN_PROJECT})",
    "launch": f"({_IN_PROJECT}) WHERE {_IS_LAUNCH}",
    "overall": f"""((data_field(body, 'overall') COLLATE "C"), {_IN_PROJECT})
                   WHERE {_IS_VERDICT}""",
    "holdout": f"""((data_field(body, 'holdout_id') COLLATE "C"), {_IN_PROJECT})
                   WHERE {_IS_ACCESS}""",
}


def upgrade() -> None:
    for statement in (
        # These change nothing. They lock in a running query's order, so that none can deadlock.
        *(f"ALTER VIEW {name} OWNER TO CURRENT_USER" for name in reversed(_VIEWS)),
        "ALTER TABLE entries RENAME TO ledger",
        """ALTER TABLE ledger ADD project text COLLATE "C" NOT NULL DEFAULT 'default'""",
        "ALTER TABLE ledger ALTER project DROP DEFAULT",
        """DROP INDEX entries_type_position_idx, entries_actor_position_idx, entries_by_overall,
           entries_accesses""",
        *(f"CREATE INDEX ledger_by_{name} ON ledger {keys}" for name, keys in _INDEXES.items()),
        *(f"CREATE OR REPLACE VIEW {name} AS {query}" for name, query in _VIEWS.items()),
    ):
        op.get_bind().exec_driver_sql(statement)
