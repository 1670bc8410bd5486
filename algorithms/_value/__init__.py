"""The core of the value learners: act, store sequences, learn from them."""
