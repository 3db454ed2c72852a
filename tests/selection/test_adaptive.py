import random
from functools import partial
from statistics import correlation, fmean

import pytest

from finegrade.selection.adaptive import adaptive, most_calls
from finegrade.selection.pivot import pivot
from finegrade.selection.protocol import Pool
from finegrade.selection.readings import best_first
from finegrade.testing.simulation import PlantedTask, play

THIRDS = (1 / 3,) * 3
BIASES = {
    "none": lambda quality: quality,
    "added and clipped": lambda quality: min(1.0, quality + 0.2),
    "curved, for slot B": lambda quality: quality**3,
}


def noise_free(qualities, bias, failing=0.0, seed=0):
    rng = random.Random(seed)

    def read(ask):
        a, b = (qualities[candidate] for candidate in ask.slots)
        return None if rng.random() < failing else (bias(a), b)

    return read


def race(strategy, tasks, candidates=5, weights=THIRDS, size=10):
    """Each planted task with its outcome and its asks."""
    for seed in range(tasks):
        task = PlantedTask(candidates, len(weights), seed)
        outcome, waves = play(strategy(Pool((size,) * candidates, weights, seed=seed)), task.read)
        yield task, outcome, [ask for wave in waves for ask in wave]


def calls_and_regret(runs):
    rows = [(len(asks), max(t.truth) - t.truth[best_first(o.scores)[0]]) for t, o, asks in runs]
    return map(fmean, zip(*rows, strict=True))


@pytest.mark.parametrize("bias", BIASES.values(), ids=BIASES)
@pytest.mark.parametrize("weights", [(1.0,), THIRDS])
def test_finds_the_best_where_mean_preference_can_miss_it(bias, weights):
    for seed in range(10):
        strategy = adaptive(Pool((10,) * 5, weights, seed=seed))
        outcome, _ = play(strategy, noise_free([0, 0.8, 0.9, 1.0, 0.8], bias))
        assert best_first(outcome.scores)[:2] == [3, 2]


@pytest.mark.parametrize("bias", BIASES.values(), ids=BIASES)
@pytest.mark.parametrize("failing", [0, 0.2])
@pytest.mark.parametrize("count", [2, 3, 4, 7, 21, 90])
def test_a_noise_free_verifier_gives_the_exact_order(count, failing, bias):
    for seed in range(6):
        rng = random.Random(seed)
        qualities = [0.9 - rng.random() * [1e-6, 0.01, 0.9][seed % 3] for _ in range(count)]
        pool = Pool((rng.choice([10, 50_000]),) * count, [(1.0,), THIRDS][seed % 2], seed=seed)
        outcome, waves = play(adaptive(pool), noise_free(qualities, bias, failing, seed))
        assert best_first(outcome.scores) == best_first(qualities)
        assert failing or sum(map(len, waves)) <= most_calls(pool)


@pytest.mark.parametrize(("candidates", "saving"), [(3, 4), (5, 5), (8, 5)])
def test_picks_as_well_as_the_papers_tournament_with_far_fewer_calls(candidates, saving):
    paper_calls, paper_regret = calls_and_regret(race(pivot, 100, candidates))
    calls, regret = calls_and_regret(race(adaptive, 100, candidates))
    assert calls * saving <= paper_calls
    assert regret <= paper_regret + 0.015  # about two standard errors


@pytest.mark.parametrize("weights", [(1.0,), THIRDS])
def test_ranks_a_group_of_16_as_well_as_the_tournament_with_a_quarter_of_its_calls(weights):
    def calls_and_fit(strategy):
        rows = [
            (
                len(asks),
                correlation(*([sorted(v).index(x) for x in v] for v in (t.truth, o.scores))),
            )
            for t, o, asks in race(strategy, 10, 16, weights)
        ]
        return map(fmean, zip(*rows, strict=True))

    paper_calls, paper_fit = calls_and_fit(pivot)
    calls, fit = calls_and_fit(partial(adaptive, rank=True))
    assert calls * 4 <= paper_calls and fit >= paper_fit


def test_confidence_matches_how_often_the_pick_is_the_best():
    claims = sorted(
        (outcome.confidence, best_first(outcome.scores)[0] == best_first(task.truth)[0])
        for task, outcome, _ in race(adaptive, 200)
    )
    for half in (claims[:100], claims[100:]):
        stated, seen = map(fmean, zip(*half, strict=True))
        assert stated == pytest.approx(seen, abs=0.08)


def test_more_effort_buys_more_calls_and_less_regret():
    few, much = calls_and_regret(race(partial(adaptive, effort=0.3), 60))
    many, little = calls_and_regret(race(partial(adaptive, effort=2), 60))
    assert many > 3 * few and little < much


def test_long_candidates_meet_in_fewer_pairs_so_that_prompts_stay_cached():
    short, long = (
        fmean(len({ask.slots for ask in asks}) for *_, asks in race(adaptive, 20, size=size))
        for size in (10, 50_000)
    )
    assert long < 5 < 10 < short


@pytest.mark.parametrize("candidates", [2, 5, 30])
@pytest.mark.parametrize("max_calls", [1, 3, 10, 16, 50])
@pytest.mark.parametrize("rank", [False, True])
def test_never_asks_for_more_than_max_calls(candidates, max_calls, rank):
    pool = Pool((10,) * candidates, THIRDS, max_calls=max_calls)
    steady = noise_free([c / 30 for c in range(candidates)], BIASES["none"], failing=0.3, seed=2)
    for read in (PlantedTask(candidates, 3, 0).read, steady):
        outcome, waves = play(adaptive(pool, rank=rank), read)
        assert sum(map(len, waves)) <= max_calls
        assert len(best_first(outcome.scores)) >= min(candidates, max_calls)


def test_a_spent_budget_ends_it_with_the_best_so_far():
    task, left = PlantedTask(5, 3, seed=4), iter(range(9))
    outcome, waves = play(
        adaptive(Pool((10,) * 5, THIRDS)),
        lambda ask: None if next(left, None) is None else task.read(ask),
    )
    assert best_first(outcome.scores)[0] == best_first(task.truth)[0]
    assert len(waves) <= 4


def test_a_noisy_verifier_takes_at_most_four_waves_and_most_calls():
    for seed in range(40):
        pool = Pool((10,) * (2 + seed % 8), THIRDS, seed=seed)
        _, waves = play(adaptive(pool), PlantedTask(len(pool.sizes), 3, seed).read)
        assert len(waves) <= 4 and sum(map(len, waves)) <= most_calls(pool)


@pytest.mark.parametrize("rank", [False, True])
def test_a_thousand_candidates_all_get_a_score_and_one_of_the_best_wins(rank):
    task, pool = PlantedTask(1000, 3, seed=0), Pool((10,) * 1000, THIRDS)
    outcome, waves = play(adaptive(pool, rank=rank), task.read)
    assert len(waves) <= 5 and sum(map(len, waves)) <= most_calls(pool, rank=rank)
    assert best_first(outcome.scores)[0] in best_first(task.truth)[:3]
    assert correlation(outcome.scores, task.truth) > (0.9 if rank else 0.8)
