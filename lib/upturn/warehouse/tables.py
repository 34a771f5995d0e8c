"""Every table's definition. Schemas, comments and the table reference all come from here."""

from upturn.warehouse.definitions import Erase, Field, Keep, Rebuild, Table

# The columns that tell turns apart.
TURN_ID = ["dialogue_id", "turn_index"]
TABLES: dict[str, Table] = {}


def _table(name: str, comment: str, forgetting: list[Erase | Rebuild | Keep], *fields: tuple[str, str, str]) -> Table:
    TABLES[name] = Table(name, comment, tuple(forgetting), tuple(Field(*field) for field in fields))
    return TABLES[name]


_WITH_TURN = Erase("turn", tuple(TURN_ID))
_WITH_DIALOGUE = Erase("dialogue", ("dialogue_id",))
# A forgotten post keeps its ids, so that its replies stay linked to its parent.
POST_CONTENT = ("source", "speaker", "text", "given_label", "role", "sent_at", "attributes")
ORIGIN_TYPE = (
    "struct<file:bigint,line:bigint,ordered_by:string,position:string,afresh:boolean,at_end:boolean,named:boolean,"
    "role:string,role_unknown:boolean,lost_before:array<string>,lost_after:array<string>,silence:bigint,in_table:boolean>"
)
_ORIGIN = ("origin", ORIGIN_TYPE, "Where and how the turn was read, by which ingest knows it again. Not for queries")
_SOURCE = ("source", "string", "The input's name: its file's, its folder's, or `ingest.source`")
_DIALOGUE = ("dialogue_id", "string", "Unique in the warehouse. It stays when the dialogue is corrected or grows")
_INDEX = (
    "turn_index",
    "int",
    "The turn's place in its dialogue, from 0. A rejected or deleted turn leaves a gap in the numbers",
)
_SPEAKER = ("speaker", "string", "The input's name for the speaker; A and B in turn where it has none")
_TEXT = ("text", "string", "The cleaned text")
_GIVEN = ("given_label", "string", "The input's own sentiment label, if any")
_PROBABILITIES = (
    ("p_negative", "float", "The classifier's probability of negative"),
    ("p_neutral", "float", "The classifier's probability of neutral"),
    ("p_positive", "float", "The classifier's probability of positive"),
)
_KIND = ("kind", "string", "`adjacent` (the next turn) or `same_speaker` (that speaker's next turn)")
_FROM_LABEL = ("from_label", "string", "The earlier turn's label")
_TO_LABEL = ("to_label", "string", "The later turn's label")
_LATER_ROLE = ("role", "string", "The role of the later turn's speaker")

TURNS = _table(
    "turns",
    "One row for each turn of each dialogue",
    [_WITH_TURN],
    _SOURCE,
    _DIALOGUE,
    _INDEX,
    _SPEAKER,
    _TEXT,
    _GIVEN,
    ("original_id", "string", "The input's own id for the dialogue; for a thread, its first post's"),
    ("post_id", "string", "The input's own id for the post, in threads"),
    (
        "turn_key",
        "string",
        "The turn's identity. Branches of a thread share the keys of the turns that they share",
    ),
    ("role", "string", "`user` (the person to be helped), `assistant` (the helper), or null between equals"),
    _ORIGIN,
    ("sent_at", "timestamp", "When it was sent, where the input says. A time with no zone is taken as UTC"),
    ("attributes", "map<string,string>", "The input's columns that `ingest.keep` names"),
)
REJECTS = _table(
    "rejects",
    "One row for each input row that was set aside",
    [_WITH_DIALOGUE, Erase("source", ("source",)), Erase("broken row", ("location",), ("raw",))],
    _SOURCE,
    ("location", "string", "File and line"),
    ("reason", "string", "Why it was set aside"),
    ("raw", "string", "The row as it was read, up to 10,000 characters; null if it may be a forgotten dialogue's"),
    ("dialogue_id", "string", "The dialogue that lost this turn, where that is known"),
)
POSTS = _table(
    "posts",
    "One row for each post of each `threads` file, kept so that later replies find their parents",
    [Erase("post", ("turn_key",), POST_CONTENT), Erase("source", ("source",), POST_CONTENT)],
    _SOURCE,
    ("post_id", "string", "The input's id for the post"),
    ("parent_id", "string", "The input's id for the post that it answers"),
    ("speaker", "string", "The author"),
    ("text", "string", "The cleaned text; null if the post was rejected"),
    _GIVEN,
    ("turn_key", "string", "A hash of the post as it was first read"),
    ("file", "bigint", "A hash of the path of its file"),
    (
        "arrival",
        "int",
        "Which ingest last read the post from this file: 1 for the first that stored any posts, and higher for each "
        "later one",
    ),
    ("role", "string", "The author's role, where the input says"),
    ("content_key", "string", "A hash of the post as it is now"),
    ("at_end", "boolean", "Whether it was its file's last row, and so may have been cut short"),
    ("sent_at", "timestamp", "When it was sent"),
    ("attributes", "string", "The kept columns, as JSON"),
)
INPUT_FILES = _table(
    "input_files",
    "One row for each file that has been read, so that it is not read again",
    [Erase("source", ("source",), ("source", "path"))],
    ("file_key", "string", "A hash of the path, size and modification time, and of the ingest settings"),
    _SOURCE,
    ("path", "string", "Where the file was; null once its source is forgotten"),
    ("bytes", "bigint", "Its size"),
    ("format_version", "int", "The table format under which it was read. After an upgrade, ingest reads it once more"),
)
FORGOTTEN = _table(
    "forgotten",
    "One row for each turn that `upturn forget` removed, so that it is not ingested again. Holds only hashes",
    [Keep("It holds no words and no names")],
    _DIALOGUE,
    _INDEX,
    ("turn_key", "string", "Its `turn_key` in `turns`, before it was forgotten"),
    ("is_last", "boolean", "Whether it was the dialogue's last turn"),
    ("id_key", "string", "A hash of the input's id for the dialogue"),
    ("text_key", "string", "A hash of the turn's text; null for a post"),
    _ORIGIN,
)
SENTIMENT_SCORES = _table(
    "sentiment_scores",
    "One row for each model and distinct text: the inference that has been paid for. The judge's encoder and the "
    "offence model have rows too",
    [Erase("text", ("text_key",))],
    ("model_key", "string", "A hash of the model's weights, tokenizer, classes and token limit"),
    ("text_key", "string", "A hash of the text as the classifier read it"),
    *_PROBABILITIES,
    (
        "vector",
        "binary",
        "The judge's input for this text, as 16-bit floats: the three probabilities, then numbers for its mood and "
        "its topic. Null unless `model_key` is that of the judge's encoder",
    ),
)
TURN_SENTIMENT = _table(
    "turn_sentiment",
    "One row for each turn: both voters, and the vote",
    [_WITH_TURN],
    _DIALOGUE,
    _INDEX,
    _SPEAKER,
    ("model_label", "string", "The classifier's label; null for a turn with no words"),
    *_PROBABILITIES,
    (
        "emoji",
        "string",
        "The turn's most frequent emoji; the last, if several tie. Skin tones and genders are removed first, so a "
        "thumbs-up of any skin tone counts as the plain one",
    ),
    ("emoji_label", "string", "The mapper's label; null with no emoji, or one that abstains"),
    ("label", "string", "The vote: `negative`, `neutral`, `positive` or null"),
    (
        "label_source",
        "string",
        "Who gave the label: the `model`, the `emoji`, `both`, or the input (`given`). Or why there is none: those two "
        "`disagreed`, the model was `unsure`, or a voter that was needed gave `no_vote`",
    ),
)
TRANSITIONS = _table(
    "transitions",
    "One row for each pair of labelled turns",
    [Rebuild("transitions")],
    _DIALOGUE,
    _KIND,
    ("from_turn", "int", "The earlier turn's index"),
    ("to_turn", "int", "The later turn's index"),
    _FROM_LABEL,
    _TO_LABEL,
    ("is_pt", "boolean", "Whether this speaker's mood rose after someone else's reply"),
    ("to_turn_key", "string", "The later turn's key; equal in branches that share this pair"),
    _LATER_ROLE,
)
TRANSITION_MATRIX = _table(
    "transition_matrix",
    "One row for each cell of the transition matrices",
    [Rebuild("transitions")],
    ("corpus", "string", "`all` dialogues, or `pt` for those in which someone's mood rises"),
    _KIND,
    _FROM_LABEL,
    _TO_LABEL,
    ("count", "bigint", "Pairs in this cell. One that branches share counts once"),
    ("probability", "double", "The cell's share of its row; null if the row is empty"),
    _LATER_ROLE,
)

_EXCHANGE_KEY = ("exchange_key", "string", "A hash of the exchange's three texts")
_REVIEWER = ("reviewer", "string", "Who gave the verdict. An LLM's name begins with `llm:`")
EXCHANGES = _table(
    "exchanges",
    "One row for each time that someone spoke, was answered, and spoke again",
    [_WITH_DIALOGUE],
    _DIALOGUE,
    ("before_turn", "int", "The speaker's last turn before the reply"),
    ("reply_turn", "int", "The last turn of the reply"),
    ("after_turn", "int", "The speaker's first turn after it"),
    _SPEAKER,
    ("role", "string", "The speaker's role. An assistant's mood is not judged, so its scores and outcome are null"),
    (
        "p_rise",
        "float",
        "The judge's probability that the speaker feels better. Null if the judge is not used, as when "
        "`transitions.rule` is `rise` or `to_positive`",
    ),
    ("p_fall", "float", "Its probability that they feel worse"),
    ("outcome", "string", "`rise`, `flat` or `fall`: a review's verdict, or else `judged_outcome`"),
    ("expected_rise", "float", "The reply scorer's chance of a rise, from `before_text` and `reply_text` alone"),
    ("usual_rise", "float", "The chance of a rise from this starting mood, whatever the reply"),
    ("start_valence", "float", "The classifier's `p_positive` less its `p_negative`, for `before_text`"),
    ("reply_kind", "int", "The reply's row in `reply_kinds`; null unless a helper or an equal gave it to a user"),
    ("before_text", "string", "What the speaker said, with consecutive turns joined"),
    ("reply_text", "string", "What the last of the others said"),
    ("after_text", "string", "What the speaker said then"),
    ("reply_role", "string", "The role of whoever replied"),
    _SOURCE,
    ("is_repeat", "boolean", "Whether another branch of the thread has it too. Leave these out of counts"),
    (
        "judged_outcome",
        "string",
        "The outcome by `transitions.rule`, before any review. The rules `rise` and `to_positive` give null where a "
        "turn has no label",
    ),
    _REVIEWER,
    (
        "p_rise_unadapted",
        "float",
        "`p_rise` as the bundled judge gives it, with no correction from `upturn adapt`. `upturn review` spreads its "
        "sample over low and high values of this",
    ),
    _EXCHANGE_KEY,
    ("sent_at", "timestamp", "When the reply was sent"),
    (
        "attributes",
        "map<string,string>",
        "The kept columns of the reply or, where it has no value, of the speaker's turns",
    ),
)

REPLY_KINDS = _table(
    "reply_kinds",
    "One row for each kind of reply. Its rates are associations: they do not show that the reply caused the change",
    [Rebuild("transitions")],
    ("kind", "int", "As in `exchanges.reply_kind`. The numbers change whenever the kinds are found anew"),
    (
        "name",
        "string",
        "An LLM's name for the kind, if one was asked. Otherwise its `phrases` joined by slashes, or `miscellaneous` "
        "if it has none",
    ),
    ("phrases", "array<string>", "Phrases that are common in it, and rare in other replies"),
    ("exchanges", "bigint", "Its replies that were answered"),
    *(
        field
        for outcome in ("rise", "fall")
        for field in (
            (f"{outcome}s", "bigint", f"Those that a {outcome} followed"),
            (f"{outcome}_rate", "double", "Their share, adjusted for the starting mood"),
            (f"{outcome}_low", "double", "The lower end of its 95% interval"),
            (f"{outcome}_high", "double", "The upper end"),
        )
    ),
    ("verdict", "string", "`better` or `worse` than other replies; `unclear`; or `too few`, under 30 exchanges"),
    ("no_answer_share", "double", "Of all its replies, the share after which the person never spoke again"),
    ("centre", "array<float>", "The mean embedding of its replies. A new reply joins the kind whose centre is nearest"),
)

REVIEWS = _table(
    "reviews",
    "One row for each exchange and reviewer",
    [_WITH_DIALOGUE],
    _DIALOGUE,
    _EXCHANGE_KEY,
    ("verdict", "string", "`rise`, `flat` or `fall`"),
    _REVIEWER,
    (
        "loaded_at",
        "timestamp",
        "When the verdict was stored. Of an exchange's reviews, the latest by a person counts; with none by a "
        "person, the latest by an LLM",
    ),
    ("p_rise_held_out", "float", "After `adapt`, the `p_rise` from a judge that was fitted without this review"),
)

ADAPTATIONS = _table(
    "adaptations",
    "One row for each model that `upturn adapt` has fitted",
    [Keep("It holds a few hundred weights, and no words")],
    (
        "head",
        "string",
        "Which model was fitted: the `judge`, which gives `p_rise` and `p_fall`, or the reply `scorer`, which gives "
        "`expected_rise`",
    ),
    ("judge_key", "string", "A hash of the bundled judge that it corrects"),
    ("examples", "bigint", "Reviews for the judge; judged exchanges for the scorer"),
    ("before", "double", "The bundled model's average precision on them"),
    ("after", "double", "The adapted model's average precision on them, cross-validated"),
    ("correction", "array<float>", "The weights; null if they were no better, and so are not used"),
)
PT_DIALOGUES = _table(
    "pt_dialogues",
    "One row for each positively transitioned (PT) dialogue: one in which someone's mood rises",
    [Rebuild("transitions")],
    _SOURCE,
    _DIALOGUE,
    (
        "turns",
        "array<struct<turn_index:int,speaker:string,text:string,label:string,brought_rise:boolean>>",
        "All its turns, in order. `brought_rise` marks the reply just before a rise",
    ),
)
LLM_CALLS = _table(
    "llm_calls",
    "One row for each answered request, and one for each failure: the LLM work that has been paid for",
    [Erase("call", ("call_id",), ("request_key", "response", "error", "subject"))],
    ("request_key", "string", "A hash of the whole request, but for its output limit"),
    ("model", "string", "The model that was asked"),
    ("status", "string", "`answered` or `failed`"),
    ("response", "string", "The reply's text"),
    ("error", "string", "Why it failed"),
    ("input_tokens", "bigint", "As the server counted them"),
    ("output_tokens", "bigint", "As the server counted them"),
    (
        "cost_usd",
        "double",
        "At `llm.prices`. The most that it could have cost, where the server gave no counts; null with no price",
    ),
    ("purpose", "string", "The stage that asked"),
    ("subject", "string", "A dialogue that the request quotes"),
    ("run_id", "string", "The run that got the reply"),
    ("call_id", "string", "Unique to this row"),
    ("max_tokens", "bigint", "The output limit. A reply that was cut off is asked for again under a higher one"),
)
LLM_BATCHES = _table(
    "llm_batches",
    "One row for each step in the life of a Batch API job",
    [Keep("It holds only hashes of requests")],
    ("submission", "string", "upturn's name for the job, also sent as its metadata"),
    ("state", "string", "`submitting` (about to be sent), `submitted` (the server has it) or `closed` (over)"),
    ("batch_id", "string", "The server's name for the job"),
    ("purpose", "string", "The stage that asked"),
    ("model", "string", "The model that was asked"),
    ("base_url", "string", "The endpoint"),
    ("tokens", "bigint", "The estimate of its input tokens"),
    ("price", "array<double>", "Dollars for a million input and output tokens, after the discount"),
    ("requests", "array<struct<request_key:string,subject:string>>", "Its requests, in the `submitting` row"),
    ("max_tokens", "bigint", "Their output limit"),
)
MODEL_OUTPUTS = _table(
    "model_outputs",
    "One row for each input to COMET or ACCENT: the local inference that has been paid for",
    [Erase("dialogue", ("subject",))],
    ("model_key", "string", "A hash of the models and their settings"),
    ("text_key", "string", "A hash of the input"),
    ("output", "string", "The result"),
    ("subject", "string", "A dialogue that the input quotes"),
)
SELECTED_DIALOGUES = _table(
    "selected_dialogues",
    "One row for each dialogue of the sample for expansion. New data never displaces one",
    [_WITH_DIALOGUE],
    _SOURCE,
    _DIALOGUE,
    (
        "sample",
        "string",
        "The sample's name, as in `seed 0, 5 to 10 turns`. It is made from `commonsense.seed`, `min_turns` and "
        "`max_turns`, so changing one starts another sample",
    ),
    ("place", "int", "From 1, in the order of selection within its source"),
)
_EXPANSION = (
    _DIALOGUE,
    ("turn_index", "int", "The turn that the expansion replies to"),
    (
        "relation",
        "string",
        "The commonsense relation that the expansion was asked to express, such as `xReact` (how the replier feels)",
    ),
    ("model", "string", "The model that wrote it"),
    ("mode", "string", "`one_shot` if the prompt had an example for each relation; else `zero_shot`"),
)
_EXPANSION_KEY = ("expansion_key", "string", "A hash of the expansion's place, model, mode and text")
_RANKER = ("ranker", "string", "The model that ranked, or `accent`")
EXPANSIONS = _table(
    "expansions",
    "One row for each turn, relation, model and mode: a model-written next turn",
    [_WITH_DIALOGUE],
    _SOURCE,
    *_EXPANSION,
    ("response", "string", "The next turn that the model wrote"),
    ("context", "array<struct<speaker:string,text:string>>", "The turns that the model was shown. It saw no names"),
    ("original_response", "string", "The dialogue's real next turn, masked; null after the last turn"),
    ("label", "string", "The response's sentiment, by the vote"),
    ("p_positive", "float", "The classifier's probability that the response is positive"),
    ("request_key", "string", "The call that wrote it"),
    _EXPANSION_KEY,
    (
        "expected_rise",
        "float",
        "The reply scorer's chance that the speaker then feels better. Null if the judge is not used, as when "
        "`transitions.rule` is `rise` or `to_positive`",
    ),
)
RANKINGS = _table(
    "rankings",
    "One row for each expansion and ranker",
    [_WITH_DIALOGUE],
    *_EXPANSION,
    _RANKER,
    ("ranking", "array<string>", "All 12 relations, the best fit first"),
    ("true_rank", "int", "From 1: where the ranker put the expansion's own relation"),
    (
        "repaired",
        "boolean",
        "Whether the ranker left a relation out, or gave a number that was repeated or outside 1 to 12. Such numbers "
        "are dropped, and missing relations go last, in a random order",
    ),
    _EXPANSION_KEY,
)
RANKING_FAILURES = _table(
    "ranking_failures",
    "One row for each expansion that a ranker was asked about and gave no ranking for",
    [_WITH_DIALOGUE],
    *_EXPANSION,
    _RANKER,
    ("error", "string", "Why the expansion could not be ranked"),
    _EXPANSION_KEY,
)
RANKING_METRICS = _table(
    "ranking_metrics",
    "One row for each generator, mode and ranker, as in Table 2 of the commonsense paper (arXiv 2506.19483)",
    [Rebuild("expand")],
    *_EXPANSION[3:],
    _RANKER,
    ("n", "bigint", "Expansions ranked"),
    ("failures", "bigint", "Expansions for which the ranker failed; not part of n"),
    ("repaired", "bigint", "Rankings that were repaired; part of n"),
    *(
        (name + suffix, "double", comment.format(what))
        for name, what in (
            *((f"top{k}", f"share with a true rank of {k} or better") for k in (1, 5, 10)),
            ("mrr", "mean reciprocal rank"),
        )
        for suffix, comment in (
            ("", "The {}"),
            ("_low", "The lower end of its 95% interval"),
            ("_high", "The upper end"),
            ("_chance", "What a random ranker scores"),
        )
    ),
)
RANKING_CONFUSION = _table(
    "ranking_confusion",
    "One row for each cell of a confusion matrix that is not empty, as in Figure 2 of the commonsense paper "
    "(arXiv 2506.19483)",
    [Rebuild("expand")],
    *_EXPANSION[3:],
    _RANKER,
    _EXPANSION[2],
    ("ranked_first", "string", "The relation that the ranker put first"),
    ("count", "bigint", "Expansions in this cell"),
    ("share", "double", "The cell's share of its relation's expansions"),
)
EXPANSION_LENGTHS = _table(
    "expansion_lengths",
    "One row for each generator, mode and relation: length against the real next turn",
    [Rebuild("expand")],
    *_EXPANSION[3:],
    ("relation", "string", "The relation; null for all of them together"),
    ("n", "bigint", "Expansions that have a real next turn"),
    ("words", "double", "Their mean length in words"),
    ("original_words", "double", "The real next turns' mean length in words"),
    (
        "ratio",
        "double",
        "`words` divided by `original_words`. Above 1, the model writes longer turns than the real ones",
    ),
)
_EVALUATION = ("evaluation", "string", "The name of the folder that `upturn evaluate` wrote")
_SYSTEM = ("system", "string", "`human`, or the name given to --system")
CHATBOT_REPLIES = _table(
    "chatbot_replies",
    "One row for each evaluated reply",
    [_WITH_DIALOGUE],
    _EVALUATION,
    _SYSTEM,
    _DIALOGUE,
    ("query", "string", "The turn that was answered"),
    ("reply", "string", "The system's reply"),
    ("context", "double", "From 0 to 1: how well the reply follows the query"),
    ("fluency", "double", "From 0 to 1; null for a reply of one token"),
    ("bleu", "double", "From 0 to 1, against the human reply"),
    ("label", "string", "The classifier's label for the reply"),
    ("expected_rise", "double", "The reply scorer's chance that the asker then feels better"),
)
CHATBOT_SCORES = _table(
    "chatbot_scores",
    "One row for each evaluation, system and metric, as in Table 5 of the PT paper (arXiv 2208.04565)",
    [Keep("It holds only totals")],
    _EVALUATION,
    _SYSTEM,
    (
        "metric",
        "string",
        "`context`, `fluency`, `bleu`, `distinct_1`, `distinct_2`, `positive`, `negative` or `expected_rise`",
    ),
    ("n", "bigint", "Replies measured"),
    ("mean", "double", "The mean; for distinct-n, the value over all replies"),
    ("median", "double", "The median, for `context`, `fluency` and `bleu`"),
    ("low", "double", "The lower end of the mean's 95% bootstrap interval"),
    ("high", "double", "The upper end"),
)
EXPORT_DROPPED = _table(
    "export_dropped",
    "One row for each example that the latest export to a folder left out",
    [_WITH_DIALOGUE],
    ("destination", "string", "The export's folder, as it was typed"),
    ("reason", "string", "Why it was left out"),
    ("origin", "string", "Why it was a candidate: a judged exchange (`pt`), a whole `source`, or an `expansion`"),
    _SOURCE,
    _DIALOGUE,
    ("reply_turn", "int", "The `turn_index` of its last reply"),
    ("reply", "string", "That reply, as it would have been written; null if there was no example to write"),
)

RUNS = _table(
    "runs",
    "One row for each run of a stage",
    [Keep("It holds settings, paths and counts")],
    ("run_id", "string", "Shared by the stages of one command"),
    ("stage", "string", "The stage's name"),
    (
        "status",
        "string",
        "`succeeded`, `failed`, `running`, `interrupted`, `unchanged` (it had nothing new to do) or `capped` (it "
        "stopped at the cost cap)",
    ),
    ("started_at", "timestamp", "When it began"),
    ("finished_at", "timestamp", "When it ended"),
    ("settings", "string", "The stage's settings as JSON, without secrets"),
    ("tables_read", "map<string,bigint>", "The Delta version of each table that it read"),
    ("tables_written", "map<string,bigint>", "The Delta version of each table that it left"),
    ("counts", "map<string,bigint>", "What it counted"),
    ("error", "string", "Why it failed"),
    ("upturn_version", "string", "The release that ran it"),
)
