"""Training corpora for chatbots that leave people feeling better."""
