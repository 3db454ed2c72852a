"""The wrapper: when a state is looked at, and what the agent is paid for it."""

from collections import deque
from collections.abc import Callable
from typing import Any, SupportsFloat

from finegrade.content import Content
from finegrade.errors import InputError, needs_extra
from finegrade.integrations.gymnasium.gauge import Gauge
from finegrade.integrations.gymnasium.shaping import Checkpoints, Shaping
from finegrade.media import load_images

with needs_extra("gymnasium", "The progress reward"):
    import numpy as np
    from gymnasium import Env, Wrapper
    from gymnasium.utils import RecordConstructorArgs

EPISODE = "episode"
LATE_BONUSES = "progress_bonuses"


class ProgressReward(Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Adds a bonus for progress on `task`, as a verifier judges it, to each step's reward.

    The verifier sees `describe(observation)`, or else the last `frames` frames that it was shown.
    The "potential" form pays `weight * (gamma * after - before)`, where `gamma` is the learner's
    discount. The "additive" form pays `weight * after`, and so also pays for standing still.

    A state is scored `every` so many steps. With `every="episode"`, `checkpoints` states are
    scored when the episode ends, and its bonuses are left in `info["progress_bonuses"]` for a
    replay buffer to add. Other keywords are the verifier's.
    """

    def __init__(
        self,
        env: Env[Any, Any],
        task: str,
        *,
        describe: Callable[[Any], str] | None = None,
        frames: int = 1,
        form: str = "potential",
        weight: float = 1.0,
        gamma: float = 0.99,
        every: int | str = 1,
        checkpoints: int = 10,
        **options: Any,
    ) -> None:
        if not isinstance(env, Env):
            raise InputError("Wrap each environment of a vector, as in make_vec(wrappers=[...]).")
        if not isinstance(task, str) or not task.strip():
            raise InputError("`task` must say in words what the agent is to do.")
        if describe is not None and (not callable(describe) or frames != 1):
            raise InputError("`describe` must be a function, and does not go with `frames`.")
        _require_count("frames", frames, 1)
        _require_count("checkpoints", checkpoints, 2)
        if every != EPISODE:
            _require_count(f"every (unless it is {EPISODE!r})", every, 1)
        RecordConstructorArgs.__init__(
            self,
            _disable_deepcopy=True,  # a client cannot be copied
            task=task,
            describe=describe,
            frames=frames,
            every=every,
            form=form,
            weight=weight,
            gamma=gamma,
            checkpoints=checkpoints,
            **options,
        )
        super().__init__(env)
        self._shaping, self._gauge = Shaping(form, weight, gamma), Gauge(task, options)
        self._describe, self._frames, self._count = describe, frames, checkpoints
        self._every = every if isinstance(every, int) else None
        self._start(None)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        self._start(self._look(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        if self._first is None:
            raise InputError(
                "The verifier has no state to look at. Call reset() first, and either give "
                "`describe` or make the environment with render_mode='rgb_array'."
            )
        self._step += 1
        ended = terminated or truncated
        pay = self._pay_later if self._every is None else self._pay_now
        added = pay(observation, ended, terminated)
        reward = float(reward) + added.get("progress_bonus", 0.0)
        return observation, reward, terminated, truncated, info | added

    def _start(self, first: Any) -> None:
        self._first, self._step = first, 0
        self._progress: float | None = None
        self._recent: deque[Content] = deque(maxlen=self._frames)
        self._checkpoints: Checkpoints[Any] = Checkpoints(self._count)
        self._checkpoints.add(0, first)

    def _pay_now(self, observation: Any, ended: bool, terminated: bool) -> dict[str, Any]:
        """Between readings, and after one that fails, the last known progress stands."""
        if self._step == 1:
            (self._progress,) = self._read([self._first])
        before, found = self._progress, None
        if self._shaping.reads_end(terminated) if ended else self._step % (self._every or 1) == 0:
            (found,) = self._read([self._look(observation)])
        if found is not None:
            self._progress = found
        bonus = self._shaping.bonus(before, self._progress, terminated)
        return {"progress_bonus": bonus} | ({} if found is None else {"progress": found})

    def _pay_later(self, observation: Any, ended: bool, terminated: bool) -> dict[str, Any]:
        if ended or self._checkpoints.wants(self._step):
            self._checkpoints.add(self._step, self._look(observation))
        if not ended:
            return {}
        chosen = self._checkpoints.chosen()
        found = zip(chosen, self._read(list(chosen.values())), strict=True)
        progress = {step: value for step, value in found if value is not None}
        return {LATE_BONUSES: self._shaping.bonuses(progress, self._step, terminated)}

    def _look(self, observation: Any) -> Any:
        """The state's description or its frame. None, if the environment draws none."""
        if self._describe is None:
            # A copy, since many environments draw every frame in one buffer.
            return np.array(self.env.render()) if self.render_mode == "rgb_array" else None
        text = self._describe(observation)
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"`describe` must return text, not {text!r:.200}.")
        return text

    def _read(self, looks: list[Any]) -> list[float | None]:
        states = []
        for look in looks:
            self._recent.append((look,) if isinstance(look, str) else load_images(look))
            states.append(tuple(part for shown in self._recent for part in shown))
        return self._gauge.read(states)


def _require_count(name: str, count: object, least: int) -> None:
    if type(count) is not int or count < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {count!r}.")
