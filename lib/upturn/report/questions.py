"""The queries behind the summary and the report, each with the table that it cannot do without."""

from upturn.exchanges.finding import IS_COUNTED

# A thread's branches are one conversation. A change is one number, twice its turn and 1 more for a rise, since Spark
# must sort to find the largest struct.
_ENDINGS = """
    SELECT CASE WHEN last_change % 2 = 1 THEN 'rise' WHEN last_change > 0 THEN 'fall' WHEN last_change = 0 THEN 'flat'
           END AS ending, count(*) AS conversations, sum(dialogues) AS dialogues
    FROM (
      SELECT count(*) AS dialogues, max(last_change) AS last_change
      FROM (
        SELECT dialogue_id, max(
          CASE outcome WHEN 'rise' THEN 2 * after_turn + 1 WHEN 'fall' THEN 2 * after_turn WHEN 'flat' THEN 0 END
        ) AS last_change
        FROM exchanges GROUP BY 1
      )
      LEFT JOIN (
        SELECT dialogue_id, min_by(turn_key, turn_index) AS root FROM turns WHERE post_id IS NOT NULL GROUP BY 1
      ) USING (dialogue_id)
      GROUP BY coalesce(root, dialogue_id)
    )
    GROUP BY 1
"""
# The latest 26 weeks, which have no name; and each kept column's 12 largest values, but for those that are
# one person's.
_GROUPS = f"""
    SELECT * FROM (
      SELECT *, row_number() OVER (PARTITION BY name ORDER BY IF(name IS NULL, 0, exchanges) DESC, value DESC) AS place
      FROM (
        SELECT name, value, count(*) AS exchanges, count_if(outcome = 'rise') AS rises,
               count_if(outcome = 'fall') AS falls
        FROM exchanges LATERAL VIEW inline(array_append(
          transform(map_entries(coalesce(attributes, map())), each -> named_struct('n', each.key, 'v', each.value)),
          named_struct('n', NULL, 'v', string(date(date_trunc('week', sent_at))))
        )) AS name, value
        WHERE {IS_COUNTED} AND value IS NOT NULL
        GROUP BY name, value HAVING name IS NULL OR count(DISTINCT dialogue_id) >= 5
      )
    )
    WHERE place <= IF(name IS NULL, 26, 12)
"""
# Six rises by lot, which have no shelf; and for each kind of reply, its surest rise and its surest fall.
_SHOWN = "exchange_key, dialogue_id, source, role, reply_role, outcome, p_rise, before_text, reply_text, after_text"
_IS_LONG = "length(before_text || reply_text || after_text) > 600"
_EXAMPLES = f"""
    WITH shown AS (
      (
        SELECT NULL AS shelf, {_SHOWN} FROM exchanges WHERE {IS_COUNTED} AND outcome = 'rise'
        ORDER BY {_IS_LONG}, exchange_key LIMIT 6
      )
      UNION ALL
      SELECT reply_kind, {_SHOWN} FROM (
        SELECT *, row_number() OVER (
          PARTITION BY reply_kind, outcome ORDER BY {_IS_LONG}, greatest(p_rise, p_fall) DESC, exchange_key
        ) AS place
        FROM exchanges WHERE {IS_COUNTED} AND outcome IN ('rise', 'fall') AND reply_kind IS NOT NULL
      )
      WHERE place = 1
    )
    SELECT /*+ BROADCAST(shown) */ shown.*, collect_set(struct(turns.speaker, turns.role)) AS speakers
    FROM shown JOIN turns ON shown.dialogue_id = turns.dialogue_id GROUP BY ALL
"""
PARTS = {
    "endings": ("exchanges", _ENDINGS),
    "groups": ("exchanges", _GROUPS),
    "examples": ("exchanges", _EXAMPLES),
    "kinds": ("reply_kinds", "SELECT * FROM reply_kinds"),
    "funnel": (
        "turn_sentiment",
        "SELECT label_source, count(*) AS turns, count(label) AS labelled FROM turn_sentiment GROUP BY 1",
    ),
    "matrix": ("transition_matrix", "SELECT * FROM transition_matrix"),
    "statistics": ("pt_dialogues", "SELECT * FROM corpus_statistics WHERE source IS NULL"),
    "agreement": ("turn_sentiment", "SELECT * FROM voter_agreement"),
    "rejects": (
        "rejects",
        "SELECT reason, count(*) AS rows, min(location) AS location FROM rejects GROUP BY 1 ORDER BY 2 DESC LIMIT 20",
    ),
    "ranking": ("ranking_metrics", "SELECT * FROM ranking_metrics"),
    "confusion": ("ranking_confusion", "SELECT * FROM ranking_confusion"),
    "costs": ("llm_calls", "SELECT * FROM cost_by_run ORDER BY started_at DESC LIMIT 20"),
    "chatbot": ("chatbot_scores", "SELECT * FROM chatbot_scores"),
}
