"""The package's own functions: the calls of a Verifier that has no options of its own."""

from finegrade.verifier.verifier import Verifier

_verifier = Verifier()

score, ascore = _verifier.score, _verifier.ascore
compare, acompare = _verifier.compare, _verifier.acompare
select, aselect = _verifier.select, _verifier.aselect
select_many, aselect_many = _verifier.select_many, _verifier.aselect_many
best_of, abest_of = _verifier.best_of, _verifier.abest_of
track, atrack = _verifier.track, _verifier.atrack
estimate, aestimate = _verifier.estimate, _verifier.aestimate
