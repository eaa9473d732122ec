"""A synchronous client for the steadygraph service. It does not import torch."""

from steadygraph.client.client import Client
from steadygraph.config.job import JobConfig
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.common import Message
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.experiments import ExperimentResult
from steadygraph.schemas.graphs import GraphInfo, Profile
from steadygraph.schemas.jobs import Job, JobFailure, JobStatus, Progress, Worker
from steadygraph.schemas.metrics import ClassMetrics, Metrics, SplitMetrics
from steadygraph.schemas.models import ModelInfo
from steadygraph.schemas.nodes import NodeDetail, NodeRow
from steadygraph.schemas.results import DebiasSummary, JobResult, Timing
from steadygraph.schemas.selection import BiasReport, Selection

__all__ = [
    "AnomalySummary", "BiasReport", "ClassMetrics", "Client", "DebiasSummary", "ExperimentResult",
    "FeatureDrift", "GraphInfo", "Job", "JobConfig", "JobFailure", "JobResult", "JobStatus",
    "Message", "Metrics", "ModelInfo", "NodeDetail", "NodeRow", "Profile", "Progress", "Selection",
    "SplitMetrics", "Timing", "Worker",
]  # fmt: skip
