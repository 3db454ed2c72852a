"""Fine-grained rewards from the probabilities of a language model's score tokens."""
