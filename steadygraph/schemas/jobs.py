"""Jobs, their progress and the workers that run them."""

from datetime import datetime
from typing import Literal

from steadygraph.config.base import documented
from steadygraph.config.job import JobConfig, JobKind
from steadygraph.schemas.common import (
    EXAMPLE_GRAPH_ID,
    EXAMPLE_JOB_ID,
    EXAMPLE_MODEL_ID,
    EXAMPLE_TIME,
    Message,
    Resource,
)

JobStatus = Literal["queued", "running", "succeeded", "failed", "cancelled"]
FINAL_STATUSES: tuple[JobStatus, ...] = ("succeeded", "failed", "cancelled")


class Progress(Resource):
    """How far a job has come."""

    epoch: int = documented("Epochs finished; for an experiment, runs finished.", 80, 0)
    fraction: float = documented("Share of the work done, from 0 to 1.", 0.4, 0.0)
    eta_seconds: float | None = documented("Estimated time left.", 3.2, None)
    stage: str | None = documented("What the job is doing now.", "training", None)


class Epoch(Resource):
    """One point of the training curves."""

    epoch: int = documented("Counted from 1, for each candidate.", 80)
    candidate: str | None = documented("With `auto`: the candidate in training.", "appnp", None)
    train_loss: float = documented("The loss that was minimised.", 0.41)
    train_accuracy: float | None = documented("On the training nodes, with dropout.", 0.93, None)
    val_loss: float | None = documented("Cross-entropy on the validation nodes.", 0.74, None)
    val_accuracy: float | None = documented("Accuracy on the validation nodes.", 0.79, None)


class JobFailure(Message):
    """Why a job failed."""

    detail: str = documented(
        "The same text as `message`, under the name that problem documents use.",
        "The loss became infinite at epoch 3. Lower params.learning_rate.",
    )


class Webhook(Resource):
    """The delivery of a job's webhook."""

    status: Literal["pending", "delivered", "failed"] = documented(
        "It is `pending` for as long as it will be tried again.", "delivered"
    )
    attempts: int = documented("How many calls were begun.", 1)
    error: str | None = documented("Why the last one failed.", "The receiver answered 503.", None)
    next_attempt_at: datetime | None = documented("When it is due again.", EXAMPLE_TIME, None)
    delivered_at: datetime | None = documented("When it was accepted.", EXAMPLE_TIME, None)


class Job(Resource):
    """A job and its state."""

    id: str = documented("The job's id.", EXAMPLE_JOB_ID)
    name: str | None = documented("The name given at submission.", "nightly", None)
    kind: JobKind = documented("What the job does.", "train")
    graph_id: str = documented("The graph it works on.", EXAMPLE_GRAPH_ID)
    status: JobStatus = documented("The last three are final and never change.", "running")
    config: JobConfig = documented(
        "The request with defaults filled in.", {"graph_id": EXAMPLE_GRAPH_ID, "model": "airgnn"}
    )
    attempt: int = documented("How many times a worker has started it.", 1)
    progress: Progress = documented("How far it has come.", {"epoch": 80, "fraction": 0.4})
    waiting_reason: str | None = documented(
        "Why a queued job has not started.", "2 jobs are ahead of it.", None
    )
    worker: str | None = documented("The worker that runs or ran it.", "worker-3f2a", None)
    error: JobFailure | None = documented("Why it failed.", None, None)
    model_id: str | None = documented(
        "The model that it trained or predicts with.", EXAMPLE_MODEL_ID, None
    )
    webhook: Webhook | None = documented(
        "Once a job with a `webhook_url` has ended: how its delivery stands.", None, None
    )
    created_at: datetime = documented("When it was accepted.", EXAMPLE_TIME)
    started_at: datetime | None = documented("When a worker first took it.", EXAMPLE_TIME, None)
    finished_at: datetime | None = documented("When it became final.", EXAMPLE_TIME, None)


class Worker(Resource):
    """A live worker."""

    id: str = documented("The worker's name.", "worker-3f2a")
    device: str = documented("The device it trains on.", "cuda:0")
    threads: int = documented("CPU threads it uses.", 8)
    job_id: str | None = documented("The job it is running.", EXAMPLE_JOB_ID, None)
    started_at: datetime = documented("When it started.", EXAMPLE_TIME)
    seen_at: datetime = documented("Its last heartbeat.", EXAMPLE_TIME)
