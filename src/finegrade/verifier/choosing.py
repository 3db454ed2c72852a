"""Plays a strategy against a judge, for the candidates that need judging."""

import math

from finegrade.content import Content, estimate_tokens
from finegrade.selection.pivot import pivot
from finegrade.selection.pointwise import pointwise
from finegrade.selection.protocol import Outcome, Pool, Strategy
from finegrade.selection.round_robin import round_robin
from finegrade.spinning import sleeping_threads
from finegrade.usage import Usage
from finegrade.verifier.candidates import is_empty
from finegrade.verifier.judge import Judge
from finegrade.verifier.results import Selection
from finegrade.verifier.scoring import reward

PAPER_REPEATS, PAPER_PIVOTS = 4, 2
USUAL_ANALYSIS_TOKENS = 1500


async def select(judge: Judge) -> Selection:
    """Equal candidates are judged once. Empty ones are not judged, and come last."""
    contents = judge.case.candidates
    first: dict[Content, int] = {}
    for index, content in enumerate(contents):
        if not is_empty(content):
            first.setdefault(content, index)
    outcome = await _play(judge, list(first.values()))
    by_content = dict(zip(first, zip(outcome.scores, outcome.rewards, strict=True), strict=True))
    scores, rewards = zip(*(by_content.get(c, (0.0, None)) for c in contents), strict=True)
    unjudged = [index for index, score in enumerate(scores) if score is None]
    if unjudged and sum(s is not None for s in outcome.scores) < (1 if judge.budget_spent else 2):
        raise judge.failure("enough candidates to choose")
    ranking = sorted(
        range(len(contents)),
        key=lambda i: (contents[i] not in first, scores[i] is None, -(scores[i] or 0)),
    )
    warnings = [f"Candidates {unjudged} could not be judged, and rank last."] if unjudged else []
    return Selection(
        index=ranking[0],
        best=judge.case.given[ranking[0]],
        scores=list(scores),
        rewards=list(rewards),
        ranking=ranking,
        confidence=outcome.confidence,
        n_comparisons=len({r.slots for r in judge.readings if r.scores and len(r.slots) == 2}),
        strategy=strategy_name(judge),
        **judge.evidence(warnings),
    )


def strategy_name(judge: Judge) -> str:
    options = judge.setup.options
    if options.strategy or options.pivots or options.top:
        return options.strategy or ("pivot" if options.pivots else "pointwise")
    if options.readout == "winner":
        return "round-robin"
    return "pointwise" if all(member.profile.embedded for member in judge.members) else "adaptive"


async def _play(judge: Judge, entrants: list[int]) -> Outcome:
    if len(entrants) < 2:  # a lone candidate ties with itself
        return Outcome([0.5] * len(entrants), [None] * len(entrants), 1.0)
    pool = _pool(judge, entrants)
    strategy = _strategy(judge, pool)
    try:
        wave = next(strategy)
        while True:
            asks = [ask._replace(slots=tuple(entrants[s] for s in ask.slots)) for ask in wave]
            wave = strategy.send(await judge.ask(asks))
    except StopIteration as end:
        outcome: Outcome = end.value
    if strategy_name(judge) == "adaptive" and pool.max_calls:  # it plans within the budget
        judge.budget_spent |= len(judge.readings) >= pool.max_calls * _calls_an_ask(judge)
    if not (judge.setup.calibration and judge.readings):
        return outcome
    means = judge.criterion_means()
    chances = [reward(judge, i, own) if (own := means[i]) else None for i in entrants]
    return Outcome(chances, chances, None)


def _strategy(judge: Judge, pool: Pool) -> Strategy:
    options = judge.setup.options
    match strategy_name(judge):
        case "pivot":
            return pivot(pool, judge.repeats(PAPER_REPEATS), options.pivots or PAPER_PIVOTS)
        case "round-robin":
            return round_robin(pool, judge.repeats())
        case "pointwise":
            return pointwise(pool, judge.repeats(), options.top or 0)
    with sleeping_threads():
        from finegrade.selection.adaptive import adaptive  # loads numpy

    effort = options.effort * (options.n_evaluations or PAPER_REPEATS) / PAPER_REPEATS
    return adaptive(pool, effort, options.full_ranking)


def _calls_an_ask(judge: Judge) -> int:
    return sum(len(member.style.scales) for member in judge.members)


def _pool(judge: Judge, entrants: list[int]) -> Pool:
    setup, lead = judge.setup, judge.members[0]
    calls = setup.allowance.budget.calls if setup.allowance else math.inf
    prices = {}
    if (price := lead.profile.price) and (uncached := price(Usage(input_tokens=1000))):
        cached = price(Usage(input_tokens=1000, cached_input_tokens=1000))
        output = price(Usage(output_tokens=1000))
        prices = {"cached_price": cached / uncached, "output_price": output / uncached}
    return Pool(
        sizes=tuple(estimate_tokens(judge.case.candidates[index]) for index in entrants),
        weights=setup.rubric.weights,
        task_tokens=estimate_tokens(judge.case.problem),
        reply_tokens=USUAL_ANALYSIS_TOKENS if lead.style.reasoning else 1,
        warmups=lead.profile.warmups,
        max_repeats=judge.max_repeats,
        max_calls=max(1, int(calls) // _calls_an_ask(judge)) if calls < math.inf else None,
        seed=setup.options.seed,
        **prices,
    )
