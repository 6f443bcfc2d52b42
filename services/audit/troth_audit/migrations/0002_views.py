"""The views that engineers query. The HTTP routes read the same ones.

A look-up by id must cost the same on any ledger, whatever the planner's statistics say. So a join
is lateral with `OFFSET 0`, which keeps it one index probe a row, and both `subject BETWEEN x AND x`
and `position + 0` keep a search on the subject's index and off the primary key.
"""

from alembic import op

revision = "0002"
down_revision = "0001"

_IDS_IN_BODY = """regexp_matches(encode(body, 'escape'), '"([a-z]{3}_[0-9a-f]{32})"', 'g')"""

_EVENTS = """
SELECT position, time, id, type, actor, subject, aggregate, aggregate_version,
       encode(substring(tower FOR 32), 'hex') AS hash,
       document ->> 'topic' AS topic, document -> 'data' AS data, entry
FROM entries,
     LATERAL (SELECT convert_from(body, 'UTF8') AS entry,
                     convert_from(body, 'UTF8')::jsonb AS document) AS decoded
"""

_TIMELINE = f"""
SELECT related.timeline_of, event.*
FROM (SELECT id AS timeline_of, position FROM mentions
      UNION
      SELECT named.timeline_of, about.position
      FROM (SELECT DISTINCT mentions.id AS timeline_of, found[1] AS id
            FROM mentions,
                 LATERAL (SELECT body FROM entries WHERE position = mentions.position
                          OFFSET 0) AS e,
                 {_IDS_IN_BODY} AS found) AS named,
           LATERAL (SELECT position FROM entries WHERE subject = named.id OFFSET 0) AS about
      ) AS related,
     LATERAL (SELECT * FROM events WHERE position = related.position OFFSET 0) AS event
"""

_LINEAGE = f"""
SELECT root.subject AS lineage_of, event.*
FROM (SELECT subject, max(position) AS last FROM entries GROUP BY subject) AS root,
     LATERAL (WITH RECURSIVE reached (id) AS (
                  SELECT root.subject
                  UNION
                  SELECT found[1] COLLATE "C"
                  FROM reached,
                       LATERAL (SELECT body FROM entries
                                WHERE subject = reached.id AND position + 0 <= root.last
                                OFFSET 0) AS e,
                       {_IDS_IN_BODY} AS found)
              SELECT id FROM reached) AS ancestor,
     LATERAL (SELECT * FROM events WHERE subject = ancestor.id AND position + 0 <= root.last
              OFFSET 0) AS event
"""

_ATTEMPTS = r"""
SELECT launch.position, launch.time, launch.actor, split_part(launch.type, '.', 2) AS kind,
       launch.subject AS job_id, launch.data ->> 'protocol_id' AS protocol_id,
       launch.data ->> 'model_id' AS model_id, launch.data ->> 'dataset_id' AS dataset_id,
       (SELECT count(*) FROM entries
        WHERE subject = launch.subject AND type LIKE '%.started.v%'
          AND position + 0 BETWEEN launch.position AND coalesce(ending.position, position)
       ) AS tries,
       CASE coalesce(split_part(ending.type, '.', 3), '')
            WHEN '' THEN 'running' WHEN 'failed' THEN 'failed' WHEN 'requested' THEN 'resumed'
            ELSE 'succeeded' END AS status,
       ending.data ->> 'reason' AS reason, ending.data ->> 'overall' AS overall,
       ending.data -> 'confirmatory' = 'true' AS confirmatory, ending.position AS ended_position
FROM events AS launch
LEFT JOIN LATERAL (SELECT position, type, data FROM events
                   WHERE subject BETWEEN launch.subject AND launch.subject
                     AND position > launch.position
                     AND split_part(type, '.', 3) IN ('requested', 'failed', 'completed', 'issued')
                   ORDER BY subject, position LIMIT 1) AS ending ON true
WHERE launch.type IN ('troth.evaluation.requested.v1', 'troth.trial.requested.v1',
                      'troth.backtest.requested.v1', 'troth.injection_test.requested.v1')
"""

_STATES = """
SELECT subject,
       (SELECT split_part(type, '.', 2) FROM entries AS first
        WHERE first.subject BETWEEN latest.subject AND latest.subject
        ORDER BY subject, position LIMIT 1) AS kind,
       position, time, type AS last_event,
       (SELECT position FROM entries AS later
        WHERE later.subject BETWEEN latest.subject AND latest.subject
          AND later.position > latest.position
        ORDER BY subject, position LIMIT 1) AS until_position,
       (SELECT coalesce(jsonb_object_agg(key, value ORDER BY position), '{}')
        FROM events, jsonb_each(data)
        WHERE events.subject = latest.subject AND events.position + 0 <= latest.position) AS fields
FROM entries AS latest
"""

_VERDICTS = """
SELECT position, time, subject AS report_id, data ->> 'protocol_id' AS protocol_id,
       data ->> 'model_id' AS model_id, data ->> 'dataset_id' AS dataset_id,
       data ->> 'artifact_digest' AS artifact_digest, data ->> 'overall' AS overall,
       data -> 'confirmatory' = 'true' AS confirmatory,
       data ->> 'protocol_fingerprint' AS protocol_fingerprint,
       data ->> 'report_fingerprint' AS report_fingerprint
FROM events WHERE type = 'troth.verdict.issued.v1'
"""

_ACCESSES = """
SELECT position, time, actor, subject AS access_id, data ->> 'holdout_id' AS holdout_id,
       data ->> 'dataset_id' AS dataset_id, data ->> 'partition' AS partition,
       data ->> 'purpose' AS purpose, data ->> 'protocol_id' AS protocol_id,
       data ->> 'model_id' AS model_id, data ->> 'job_id' AS job_id, data -> 'standing' AS standing
FROM events WHERE type = 'troth.holdout.accessed.v1'
"""


def upgrade() -> None:
    views = {
        "events": _EVENTS,
        "timeline": _TIMELINE,
        "lineage": _LINEAGE,
        "attempts": _ATTEMPTS,
        "states": _STATES,
        "verdicts": _VERDICTS,
        "accesses": _ACCESSES,
    }
    for name, query in views.items():
        op.get_bind().exec_driver_sql(f"CREATE VIEW {name} AS {query}")
