"""Harbor's trial folders. A job is a folder of them."""

from pathlib import Path

from finegrade.trajectories.documents import has, read_beside
from finegrade.trajectories.formats import atif
from finegrade.trajectories.model import Trajectory
from finegrade.trajectories.transcript import Transcript


def is_trial(folder: Path) -> bool:
    if (folder / "agent" / "trajectory.json").is_file():
        return True
    return has(read_beside(folder / "result.json"), "task_name", "trial_name")


def read_trial(folder: Path) -> Trajectory:
    """The trial's run. It has no steps if the agent left no trajectory."""
    result = read_beside(folder / "result.json") or {}
    stages = [folder / "steps" / stage["step_name"] for stage in result.get("step_results") or ()]
    transcript = Transcript(harness=True)
    for stage in (folder, *stages):
        path = stage / "agent" / "trajectory.json"
        if path.resolve().is_relative_to(folder.resolve()) and (data := read_beside(path)):
            atif.add_steps(transcript, data, path)
    rewards = (result.get("verifier_result") or {}).get("rewards") or {}
    reward = next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")
    trial = folder.resolve()
    task = result.get("task_name") or trial.name.rsplit("__", 1)[0]
    return transcript.finish(reward, task, trial.parent.name)
