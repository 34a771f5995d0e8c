"""The two voters, the vote, and the training of the predictor."""
