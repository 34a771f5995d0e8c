"""Views for the usual questions. In each statement, a name in braces is a table."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from upturn.warehouse.definitions import Table
from upturn.warehouse.tables import TABLES


@dataclass(frozen=True)
class View:
    name: str
    comment: str
    statement: str

    @property
    def tables(self) -> set[Table]:
        return {TABLES[name] for name in re.findall(r"\{(\w+)\}", self.statement)}

    def sql(self, identifier: Callable[[Table], str]) -> str:
        return self.statement.format_map({table.name: identifier(table) for table in self.tables})


# Each expansion, with the worst place that any ranker gave its relation.
RANKED_EXPANSIONS = """
    SELECT * FROM {expansions}
    JOIN (SELECT expansion_key, max(true_rank) AS true_rank FROM {rankings} GROUP BY expansion_key)
    USING (expansion_key)
"""

_VIEWS = (
    View(
        "pt_exchanges",
        "One row for each rise: `context` (up to 50 turns before), `reply`, `reaction`, `from_label`, `to_label`, "
        "`speaker`, `role` and `p_rise`",
        """
        SELECT rises.*, role, p_rise FROM (SELECT source, dialogue_id, inline(transform(
          filter(transform(turns, (turn, place) -> IF(turn.brought_rise, place, NULL)), place -> place IS NOT NULL),
          place -> named_struct(
            'reply_turn', turns[place].turn_index,
            'context', slice(turns, greatest(place - 49, 1), least(place, 50)).text,
            'reply', turns[place].text,
            'reaction', turns[place + 1].text,
            'from_label', try_element_at(
              filter(slice(turns, greatest(place - 49, 1), least(place, 50)),
                     t -> t.speaker = turns[place + 1].speaker), -1).label,
            'to_label', turns[place + 1].label,
            'speaker', turns[place + 1].speaker)))
        FROM {pt_dialogues}) rises
        LEFT JOIN {exchanges} e ON e.dialogue_id = rises.dialogue_id AND e.reply_turn = rises.reply_turn
        """,
    ),
    View(
        "corpus_statistics",
        "Counts of dialogues, turns and words, as in Table 4 of the PT paper (arXiv 2208.04565), for `all` dialogues "
        "and the `pt` ones. `source` is null for all sources together",
        """
        SELECT corpus, source, count(DISTINCT dialogue_id) AS dialogues, sum(turns) AS utterances,
               sum(turns) / count(DISTINCT dialogue_id) AS utterances_per_dialogue,
               sum(turns + spaces) / sum(turns) AS words_per_utterance,
               sum(turns + spaces) / count(DISTINCT dialogue_id) AS words_per_dialogue
        FROM (
          SELECT corpus, source, dialogue_id, count(*) AS turns,
                 sum(octet_length(text) - octet_length(replace(text, ' '))) AS spaces
          FROM (
            SELECT 'all' AS corpus, source, dialogue_id, text FROM {turns}
            UNION ALL
            SELECT 'pt', source, dialogue_id, explode(turns.text) FROM {pt_dialogues}
          )
          GROUP BY corpus, source, dialogue_id
        )
        GROUP BY GROUPING SETS ((corpus, source), (corpus))
        """,
    ),
    View(
        "voter_agreement",
        "The classifier against the emoji mapper, where both voted: `turns` and `share` for each pair of labels",
        """
        SELECT model_label, emoji_label, model_label = emoji_label AS agree, count(*) AS turns,
               count(*) / sum(count(*)) OVER () AS share
        FROM {turn_sentiment}
        WHERE model_label IS NOT NULL AND emoji_label IS NOT NULL
        GROUP BY model_label, emoji_label
        """,
    ),
    View(
        "best_expansions",
        "Positive expansions whose relation every ranker put in its top 3, with the worst such `true_rank`. The "
        "highest `expected_rise` comes first",
        f"""
        SELECT source, dialogue_id, turn_index, relation, model, mode, context.text AS context, response, p_positive,
               true_rank, expected_rise
        FROM ({RANKED_EXPANSIONS}) WHERE label = 'positive' AND true_rank <= 3
        ORDER BY expected_rise DESC
        """,
    ),
    View(
        "relation_lift",
        "For each model, mode and relation: its mean `expected_rise`, and `lift`, how far that is above the mean of "
        "all relations for the same turns, with its standard `error`",
        """
        SELECT model, mode, relation, count(*) AS n, avg(expected_rise) AS expected_rise, avg(lift) AS lift,
               stddev(lift) / sqrt(count(*)) AS error
        FROM (
          SELECT *, expected_rise - avg(expected_rise) OVER (PARTITION BY dialogue_id, turn_index, model, mode) AS lift
          FROM {expansions} WHERE expected_rise IS NOT NULL
        )
        GROUP BY model, mode, relation ORDER BY lift DESC
        """,
    ),
    View(
        "cost_by_run",
        "Answers, failures, tokens and dollars for each run, stage and model",
        """
        SELECT c.run_id, min(r.started_at) AS started_at, c.purpose AS stage, c.model,
               count_if(c.status = 'answered') AS answered, count_if(c.status = 'failed') AS failed,
               sum(c.input_tokens) AS input_tokens, sum(c.output_tokens) AS output_tokens, sum(c.cost_usd) AS cost_usd
        FROM {llm_calls} c LEFT JOIN {runs} r ON c.run_id = r.run_id AND c.purpose = r.stage
        GROUP BY c.run_id, c.purpose, c.model
        """,
    ),
)
VIEWS = {view.name: view for view in _VIEWS}
