"""Strategies that choose which readings to make, and rank candidates from them."""
