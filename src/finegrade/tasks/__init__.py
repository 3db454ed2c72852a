"""Task files: many problems with their candidates, as JSON Lines, JSON, CSV or Parquet."""

from finegrade.tasks.finding import load_tasks
from finegrade.tasks.reading import count_tasks, read_tasks
from finegrade.tasks.task import BadTask, Candidate, Task, TaskId

__all__ = ["BadTask", "Candidate", "Task", "TaskId", "count_tasks", "load_tasks", "read_tasks"]
