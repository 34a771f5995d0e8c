"""Spark's answers on hundreds of seeded random dialogues, against a reference that follows the definitions."""

import random
from collections import Counter

import pyarrow as pa
import pytest
from pyspark.sql import Row

from upturn.exchanges.finding import exchanges, outcome_by_labels, runs, with_neighbours
from upturn.labels import LABELS
from upturn.transitions.corpus import pair_counts, pt_dialogues, transition_matrix
from upturn.transitions.pairs import find_transitions


def random_dialogues(rng):
    """None is a lost turn."""

    def turn():
        return (rng.choice(["a", "a", "b", "b", "c", None]), rng.choice([*LABELS, *LABELS, None]))

    return {f"d{n}": [turn() if rng.random() > 0.1 else None for _ in range(rng.randint(1, 12))] for n in range(400)}


def reference_pairs(turns, rule):
    for start, turn in enumerate(turns):
        if turn is None or turn[1] is None:
            continue
        ends = [("adjacent", start + 1)] if start + 1 < len(turns) and turns[start + 1] else []
        for end in range(start + 1, len(turns)):
            if turn[0] is None or turns[end] is None or turns[end][0] is None:
                break
            if turns[end][0] == turn[0]:
                ends.append(("same_speaker", end))
                break
        for kind, end in ends:
            if label := turns[end][1]:
                rises = LABELS.index(label) > LABELS.index(turn[1]) and (rule == "rise" or label == "positive")
                yield kind, start, end, turn[1], label, kind == "same_speaker" and end > start + 1 and rises


@pytest.mark.parametrize(("seed", "rule", "partitions"), [(0, "rise", 1), (0, "rise", 7), (1, "to_positive", 3)])
def test_transitions_corpus_and_matrix_match_the_reference(spark, seed, rule, partitions):
    dialogues = random_dialogues(random.Random(seed))
    rows = [
        {"dialogue_id": name, "turn_index": index, "speaker": turn[0], "label": turn[1]}
        | {"turn_key": f"{name}.{index}", "source": "s", "text": f"t{index}"}
        for name, turns in dialogues.items()
        for index, turn in enumerate(turns)
        if turn
    ]
    random.Random(partitions).shuffle(rows)
    labelled = spark.createDataFrame(pa.Table.from_pylist(rows)).repartition(partitions)
    labelled = labelled.selectExpr(
        "*", "string(NULL) AS role", "timestamp(NULL) AS sent_at", "map('a', 'b') AS attributes"
    )
    found = exchanges(with_neighbours(runs(labelled))).withColumn("outcome", outcome_by_labels(rule))
    rises = found.where("outcome = 'rise'").localCheckpoint()
    expected = [(name, *pair) for name, turns in dialogues.items() for pair in reference_pairs(turns, rule)]

    transitions = find_transitions(labelled, rises).localCheckpoint()
    columns = ["dialogue_id", "kind", "from_turn", "to_turn", "from_label", "to_label", "is_pt"]
    assert sorted(map(tuple, transitions.select(columns).collect())) == sorted(expected)

    replies = {(name, end - 1) for name, _, _, end, _, _, is_pt in expected if is_pt}
    chosen = {name for name, _ in replies}
    assert len(chosen) > 30
    corpus = {row.dialogue_id: list(map(tuple, row.turns)) for row in pt_dialogues(labelled, rises).collect()}
    assert corpus == {
        name: [(i, turn[0], f"t{i}", turn[1], (name, i) in replies) for i, turn in enumerate(dialogues[name]) if turn]
        for name in chosen
    }

    counts = Counter(("all", pair[1], pair[4], pair[5]) for pair in expected)
    counts += Counter(("pt", pair[1], pair[4], pair[5]) for pair in expected if pair[0] in chosen)
    cells = [Row(**cell) for cell in transition_matrix(pair_counts(transitions, rises))]
    assert len(cells) == 36
    for _, corpus, kind, start, end, count, probability in cells:
        assert count == counts[corpus, kind, start, end]
        assert probability == pytest.approx(count / sum(counts[corpus, kind, start, to] for to in LABELS))
