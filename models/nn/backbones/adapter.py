"""A user's own PyG module as a backbone."""

import copy
import inspect
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import torch
import torch_geometric
from torch import Tensor, nn

from steadygraph.config.params import Params, required
from steadygraph.errors import InvalidInputError
from steadygraph.models.nn.backbones.network import Network, Output, Sizes
from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.nn.ops.view import View

Backbone = nn.Module | Callable[[int, int], nn.Module]
"""A module, which is copied, or what makes one from the numbers of features and classes."""

_PATH_NODES = 64


class PygNetwork(Network):
    """`module(x, edge_index)` gives the logits, on which AMP runs if the params have its λ.

    The embeddings are what enters the last linear layer that the module calls.
    """

    def __init__(self, backbone: Backbone, params: Params, sizes: Sizes) -> None:
        super().__init__()
        with torch.device("cpu"):  # It has to run here, which it cannot on "meta".
            self.module: nn.Module = (
                copy.deepcopy(backbone)
                if isinstance(backbone, nn.Module)
                else backbone(sizes.features, sizes.classes)
            )
            for layer in self.module.modules():
                if hasattr(layer, "cached"):  # It would keep the first graph that it sees.
                    vars(layer)["cached"] = False
            for weight in self.module.parameters():  # Fused Adam reads them as flat arrays.
                weight.data = weight.data.contiguous()
            self._weighted = "edge_weight" in inspect.signature(self.module.forward).parameters
            self.hops, self._last = self._probe(sizes)
        self.amp = None
        if params.amp_lambda is not None:
            self.amp = AdaptiveMessagePassing(required(params.steps), params.amp_lambda)
            self.hops += self.amp.steps

    def forward(self, view: View) -> Output:
        edges = view.edges(self.hops, "weights")
        logits, inputs = self._call(view.dense_x, *edges)
        embeddings = inputs[self._last][: view.rows(0)]
        if self.amp is None:
            return Output(logits[: view.rows(0)], embeddings)
        logits, beta, residual = self.amp(view.silence_guarded(logits), view)
        return Output(logits, embeddings, beta, residual)

    def own_logits(self, view: View) -> Tensor:
        """Each node is its own neighbour, as the module has seldom seen a node without any."""
        x = view.isolated().dense_x
        loops = torch.arange(len(x), device=x.device).repeat(2, 1)
        return self._call(x, loops, x.new_ones(len(x)))[0]

    def last_weight(self) -> Tensor:
        return self.module.get_parameter(f"{self._last}.weight").T

    def _call(self, x: Tensor, edges: Tensor, weights: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
        """The logits, and by name what each linear layer was given for the nodes, in order."""
        inputs: dict[str, Tensor] = {}

        def note(name: str, _: nn.Module, given: tuple[Tensor, ...]) -> None:
            if given[0].ndim == 2 and len(given[0]) == len(x):
                inputs[name] = given[0]

        with ExitStack() as hooks:
            for name, layer in self.module.named_modules():
                if isinstance(layer, nn.Linear | torch_geometric.nn.Linear):
                    hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
            named = {"edge_weight": weights} if self._weighted else {}
            return self.module(x, edges, **named), inputs

    @torch.no_grad()
    def _probe(self, sizes: Sizes) -> tuple[int, str]:
        """How far the module looks, told by how far a NaN spreads on a path, and its last layer.

        One hop is added for layers that count the degrees of the farthest nodes.
        """
        x, nodes = torch.zeros(_PATH_NODES, sizes.features), torch.arange(_PATH_NODES - 1)
        x[0] = torch.nan
        edges = torch.stack([torch.cat([nodes, nodes + 1]), torch.cat([nodes + 1, nodes])])
        wanted = (
            f"The backbone must take x with {sizes.features} features and edge_index, and return "
            f"{sizes.classes} logits for each node by way of a linear layer."
        )
        self.module.eval()
        try:
            logits, inputs = self._call(x, edges, torch.ones(edges.shape[1]))
        except (RuntimeError, TypeError) as error:
            raise InvalidInputError(f"{wanted} It raised: {error}") from error
        if not inputs or getattr(logits, "shape", None) != (_PATH_NODES, sizes.classes):
            raise InvalidInputError(wanted)
        reached = logits.isnan().any(1).nonzero()
        return int(reached.max()) + 1 if len(reached) else _PATH_NODES, list(inputs)[-1]
