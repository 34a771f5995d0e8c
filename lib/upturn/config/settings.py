"""All the settings: those that belong to no stage, then each section."""

from pydantic import Field

from upturn.config.chatbot import Chatbot, Evaluate, Replies
from upturn.config.export import Export
from upturn.config.ingest import Ingest
from upturn.config.llm import Commonsense, Llm
from upturn.config.sections import Section
from upturn.config.sentiment import Review, Sentiment, TrainSentiment, Transitions


class Settings(Section):
    warehouse: str | None = Field(default=None, min_length=1)
    """The folder or URI that holds the tables; also `--warehouse`.

    Default: `warehouse`.
    """

    catalog_schema: str | None = Field(default=None, alias="schema", pattern=r"^[\w-]+(\.[\w-]+)?$")
    """A catalog schema to hold the tables, instead of a warehouse folder; also `--schema`."""

    report: str | None = Field(default=None, min_length=1)
    """Where the HTML report goes. With a schema, the default is the current folder.

    Default: `report.html` in the warehouse.
    """

    scratch: str | None = Field(default=None, min_length=1)
    """On Spark Connect, a folder that the client and the workers both see, such as one in a Volume.

    Default: `_scratch` beside the tables.
    """

    spark: dict[str, str | bool] = Field(default_factory=dict)
    """Spark's own settings, as in `--set spark.driver.memory=8g`. They never override spark-submit's, and are never
    stored.
    """

    ingest: Ingest = Ingest()
    sentiment: Sentiment = Sentiment()
    train_sentiment: TrainSentiment = TrainSentiment()
    transitions: Transitions = Transitions()
    review: Review = Review()
    llm: Llm = Llm()
    commonsense: Commonsense = Commonsense()
    export: Export = Export()
    chatbot: Chatbot = Chatbot()
    replies: Replies = Replies()
    evaluate: Evaluate = Evaluate()
