"""A synchronous client for the steadygraph service. It does not import torch."""

from steadygraph.client.client import Client
from steadygraph.config.job import JobConfig
from steadygraph.schemas.anomalies import AnomalySummary
from steadygraph.schemas.claims import Claim
from steadygraph.schemas.common import Message
from steadygraph.schemas.drift import FeatureDrift
from steadygraph.schemas.experiments import ExperimentResult
from steadygraph.schemas.graphs import GraphInfo, Profile
from steadygraph.schemas.jobs import Job, JobFailure, JobStatus, Progress, Worker
from steadygraph.schemas.metrics import ClassMetrics, Metrics, SplitMetrics
from steadygraph.schemas.models import ModelInfo, ModelInput
from steadygraph.schemas.nodes import EntityRow, NodeDetail, NodeRow
from steadygraph.schemas.reasons import Contribution, Explanation, Finding, NeighbourEffect
from steadygraph.schemas.results import DebiasSummary, JobResult, Mixture, OperatingPoint, Timing
from steadygraph.schemas.review import (
    Estimates,
    Group,
    Interval,
    Subgraph,
    SubgraphEdge,
    SubgraphNode,
    Suggestion,
    Suggestions,
)
from steadygraph.schemas.selection import BiasReport, Selection
from steadygraph.schemas.streams import Comparison, Stream, StreamChange, StreamDay
from steadygraph.schemas.verdicts import AddedVerdicts, Verdict

__all__ = [
    "AddedVerdicts", "AnomalySummary", "BiasReport", "Claim", "ClassMetrics", "Client",
    "Comparison", "Contribution", "DebiasSummary", "EntityRow", "Estimates", "ExperimentResult",
    "Explanation", "FeatureDrift", "Finding", "GraphInfo", "Group", "Interval", "Job", "JobConfig",
    "JobFailure", "JobResult", "JobStatus", "Message", "Metrics", "Mixture", "ModelInfo",
    "ModelInput", "NeighbourEffect", "NodeDetail", "NodeRow", "OperatingPoint", "Profile",
    "Progress", "Selection", "SplitMetrics", "Stream", "StreamChange", "StreamDay", "Subgraph",
    "SubgraphEdge", "SubgraphNode", "Suggestion", "Suggestions", "Timing", "Verdict", "Worker",
]  # fmt: skip
