"""A GPU simulated on the CPU, as the device "sim". Importing this changes torch for good.

Like CUDA, it refuses to mix its tensors with the CPU's or to hand them to NumPy, it can run out of
memory, and its graphs replay the recorded operations on the recorded tensors.
"""

import contextlib
import gc
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("sim")
torch._C._set_only_lift_cpu_tensors(True)  # Or `torch.tensor` would go around the mode below.

DEVICE = torch.device("sim", 0)
state = SimpleNamespace(recording=None, may_wait=True, largest_tensor=2**40)

aten = torch.ops.aten
_TRANSFERS = (aten._to_copy.default, aten.copy_.default)
_TAKE_CPU_INDICES = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)
_WAIT = (aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default)


class DeviceTensor(torch.Tensor):
    is_cuda = True
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        strided = held.layout == torch.strided
        if strided and held.numel() > state.largest_tensor:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        layout = (
            {"strides": held.stride(), "storage_offset": held.storage_offset()} if strided else {}
        )
        tensor = cls._make_wrapper_subclass(
            cls, held.shape, dtype=held.dtype, device=DEVICE, **layout
        )
        tensor.held = held
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.held})"

    def __tensor_flatten__(self):
        """With its inverse, this has `Module.to` swap parameters in place, as it does for CUDA."""
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(tensors, *_):
        return DeviceTensor(tensors["held"])

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _mapped(change, value):
    """Torch's `tree_map` would take most of an operation's time."""
    if isinstance(value, dict):
        return {name: _mapped(change, each) for name, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)([_mapped(change, each) for each in value])
    return change(value)


def _tensors(value):
    leaves = []
    _mapped(leaves.append, value)
    return [each for each in leaves if isinstance(each, torch.Tensor)]


def _held(value):
    return value.held if isinstance(value, DeviceTensor) else value


def _run(func, args, kwargs):
    tensors = _tensors((args, kwargs))
    reads_device = any(isinstance(each, DeviceTensor) for each in tensors)
    wanted = kwargs.get("device")
    on_device = reads_device if wanted is None else wanted.type == DEVICE.type
    if not (reads_device or on_device):
        return func(*args, **kwargs)
    from_cpu = any(type(each) is not DeviceTensor and each.ndim for each in tensors)
    indexes = func in _TAKE_CPU_INDICES and isinstance(args[0], DeviceTensor)
    if reads_device and from_cpu and not (func in _TRANSFERS or indexes):
        raise RuntimeError(f"Expected all tensors to be on the same device in {func}")
    waits = func in _WAIT or from_cpu or not on_device
    if waits and (state.recording is not None or not state.may_wait):
        raise RuntimeError(f"{func} makes the host wait for the device")

    plain = _mapped(_held, (args, kwargs | ({} if wanted is None else {"device": "cpu"})))
    result = func(*plain[0], **plain[1])
    if state.recording is not None and not func.is_view:
        state.recording.append((func, *plain, result))
    if torch.Tag.inplace_view in func.tags:  # The wrapper must change its shape too.
        return return_and_correct_aliasing(func, args, kwargs, args[0])
    given = {id(_held(each)): each for each in tensors} if func._schema.is_mutable else {}

    def wrap(value):
        if not isinstance(value, torch.Tensor) or not on_device:
            return value
        return given[id(value)] if id(value) in given else DeviceTensor(value)

    return _mapped(wrap, result)


class _Factories(TorchDispatchMode):
    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Nothing is compiled, and importing the compiler takes seconds.

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


class Graph(list):
    replays = 0

    def replay(self):
        Graph.replays += 1
        with torch.no_grad():
            for func, args, kwargs, recorded in self:
                fresh = func(*args, **kwargs)
                for old, new in zip(_tensors(recorded), _tensors(fresh), strict=True):
                    if old.layout == torch.strided:
                        old.copy_(new)


@contextlib.contextmanager
def _capture(graph, stream):
    assert not gc.isenabled(), "A collection could free an earlier graph during the capture"
    state.recording = graph
    try:
        yield
    finally:
        state.recording = None


def _sparse_csr_tensor(*args, make=torch.sparse_csr_tensor, **kwargs):
    placed = {isinstance(each, DeviceTensor) for each in args[:3]}
    assert len(placed) == 1, "Expected all tensors to be on the same device"
    matrix = make(*map(_held, args), **kwargs)
    return DeviceTensor(matrix) if placed.pop() else matrix


def _stream():
    return SimpleNamespace(wait_stream=lambda other: None)


torch.sparse_csr_tensor = _sparse_csr_tensor
vars(torch.cuda).update(
    CUDAGraph=Graph,
    graph=_capture,
    Stream=_stream,
    current_stream=_stream,
    stream=contextlib.nullcontext,
    device=contextlib.nullcontext,
    set_sync_debug_mode=lambda mode: setattr(state, "may_wait", mode != "error"),
    mem_get_info=lambda device: (2**34, 2**34),
    memory_reserved=lambda device: 0,
    memory_allocated=lambda device: 0,
)
_Factories().__enter__()
