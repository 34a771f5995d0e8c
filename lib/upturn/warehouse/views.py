"""Views for the usual questions. In each statement, a name in braces is a table."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from upturn.warehouse.tables import TABLES, Table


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


_VIEWS = (
    View(
        "pt_exchanges",
        "One row for each rise: `context` (the turns before), `reply`, `reaction`, `from_label` and `to_label`",
        """
        SELECT source, dialogue_id, turn.turn_index AS reply_turn,
               transform(slice(turns, 1, place), t -> t.text) AS context,
               turn.text AS reply,
               turns[place + 1].text AS reaction,
               element_at(filter(slice(turns, 1, place), t -> t.speaker = turns[place + 1].speaker), -1).label
                 AS from_label,
               turns[place + 1].label AS to_label
        FROM {pt_dialogues} LATERAL VIEW posexplode(turns) AS place, turn
        WHERE turn.brought_rise
        """,
    ),
    View(
        "corpus_statistics",
        "The paper's Table 4, for the `all` and `pt` corpora; `source` is null for all sources together",
        """
        SELECT corpus, source, count(DISTINCT dialogue_id) AS dialogues, count(*) AS utterances,
               count(*) / count(DISTINCT dialogue_id) AS utterances_per_dialogue,
               avg(words) AS words_per_utterance,
               sum(words) / count(DISTINCT dialogue_id) AS words_per_dialogue
        FROM (
          SELECT 'all' AS corpus, source, dialogue_id, size(split(text, ' ')) AS words FROM {turns}
          UNION ALL
          SELECT 'pt', source, dialogue_id, size(split(said, ' '))
          FROM {pt_dialogues} LATERAL VIEW explode(turns.text) AS said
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
        "Positive expansions whose relation every ranker put in its top 3, with the worst such `true_rank`",
        """
        SELECT e.source, e.dialogue_id, e.turn_index, e.relation, e.model, e.mode, e.context.text AS context,
               e.response, e.p_positive, r.true_rank
        FROM {expansions} e
        JOIN (SELECT expansion_key, max(true_rank) AS true_rank FROM {rankings} GROUP BY expansion_key) r
          ON e.expansion_key = r.expansion_key
        WHERE e.label = 'positive' AND r.true_rank <= 3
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
