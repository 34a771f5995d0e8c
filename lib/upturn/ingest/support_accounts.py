"""Where the input gives no roles: the accounts that answer a great many different people."""

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from upturn.ingest.roles import ASSISTANT, USER

_MIN_PEOPLE = 10
# Someone who talks to more than this many is a member of a group, and not a customer.
_MAX_CONTACTS_OF_A_CUSTOMER = 3


def could_have_accounts(speakers: DataFrame) -> bool:
    """A quick test, which spares the search where the speakers are only `A` and `B`, or the like."""
    return speakers.distinct().count() > _MIN_PEOPLE


def support_accounts(turns: DataFrame) -> DataFrame:
    """They seldom speak first, and in most of their conversations they answer someone new, who talks to few others."""
    in_order = Window.partitionBy("dialogue_id").orderBy("turn_index")
    conversation = F.coalesce(F.when(F.col("post_id").isNotNull(), F.col("original_id")), "dialogue_id")
    spoken = turns.select("speaker", conversation.alias("conversation"), F.lag("speaker").over(in_order).alias("to"))
    answers = spoken.where(F.col("speaker") != F.col("to"))
    contacts = answers.select(
        F.inline(
            F.array(F.struct("speaker", "to"), F.struct(F.col("to").alias("speaker"), F.col("speaker").alias("to")))
        )
    )
    customers = contacts.distinct().groupBy("to").count().where(F.col("count") <= _MAX_CONTACTS_OF_A_CUSTOMER)
    accounts = (
        spoken.join(customers, "to", "left")
        .groupBy("speaker")
        .agg(
            F.count_distinct(F.when(F.col("count").isNotNull() & (F.col("to") != F.col("speaker")), F.col("to"))).alias(
                "people"
            ),
            F.count_distinct("conversation").alias("conversations"),
            F.count_distinct(F.when(F.col("to").isNull(), F.col("conversation"))).alias("opened"),
        )
    )
    many_people = (F.col("people") >= _MIN_PEOPLE) & (2 * F.col("people") >= F.col("conversations"))
    seldom_first = 3 * F.col("opened") <= F.col("conversations")
    return accounts.where(many_people & seldom_first & F.col("speaker").isNotNull()).select("speaker", "people")


def with_inferred_roles(turns: DataFrame, accounts: DataFrame) -> DataFrame:
    """In a dialogue of unknown roles with such an account, it is the assistant, and the others are users."""
    marked = turns.join(F.broadcast(accounts), "speaker", "left")
    is_account = F.col("people").isNotNull()
    has_account = F.max(is_account).over(Window.partitionBy("dialogue_id"))
    inferred = F.when(is_account, ASSISTANT).when(has_account & F.col("speaker").isNotNull(), USER)
    role = F.when(F.col("origin.role_unknown"), inferred).otherwise(F.col("role"))
    return marked.withColumn("role", role).select(turns.columns)
