from upturn.chatbot.reranking import Reranker
from upturn.config import Export, Sentiment


def test_a_warm_reply_beats_a_cold_one_and_an_offensive_one_is_out():
    reranker = Reranker(0.7, Sentiment(), Export())
    replies = ["Which exam was it?", "You are so smart and I am proud of you. You will ace the next one ❤️"]
    assert reranker.inoffensive([*replies, "Because you are a stupid idiot."]) == replies
    cold, warm = reranker.scores("I failed my exam and I feel awful.", replies, [-3, -9])
    assert warm > cold
