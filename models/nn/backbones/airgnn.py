"""AirGNN (Liu et al., NeurIPS 2021): adaptive message passing on an MLP's logits."""

from steadygraph.config.params import Params, required
from steadygraph.models.nn.backbones.mlp import Mlp
from steadygraph.models.nn.backbones.network import Output, Sizes
from steadygraph.models.nn.methods.amp import AdaptiveMessagePassing
from steadygraph.models.nn.ops.view import View


class AirGnn(Mlp):
    def __init__(self, params: Params, sizes: Sizes) -> None:
        super().__init__(params, sizes)
        self.hops = required(params.steps)
        self.amp = AdaptiveMessagePassing(self.hops, required(params.amp_lambda))

    def propagate(self, own: Output, view: View) -> Output:
        logits, _ = self.amp.smooth(view.silence_guarded(own.logits), view)
        return Output(logits, own.embeddings[: len(logits)])

    def infer(self, view: View) -> Output:
        logits, beta, residual = self.amp(view.silence_guarded(self.encode_in_blocks(view)), view)
        return Output(logits, logits, beta, residual)


NETWORK = AirGnn
