"""APPNP (Gasteiger et al., ICLR 2019): K steps of X = (1 − α) Ã X + α X_in on an MLP's logits."""

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.mlp import Mlp
from steadygraph.models.nn.backbones.network import Output, Sizes
from steadygraph.models.nn.ops.diffusion import diffuse
from steadygraph.models.nn.ops.view import View


class Appnp(Mlp):
    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__(params, sizes)
        self.hops = required(params.steps)
        self.rule = 1.0 - required(params.alpha), 0.0

    def propagate(self, own: Output, view: View) -> Output:
        x_in = view.silence_guarded(own.logits)
        logits, _ = diffuse(x_in, view, self.hops, self.rule)
        return Output(logits, own.embeddings[: len(logits)])


NETWORK = Appnp
