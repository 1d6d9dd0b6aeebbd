"""A stand-in for CUDA, on a machine without it. It computes on the CPU, and refuses what a real GPU refuses."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
_CROSSING = {"copy_", "__getitem__", "__setitem__", "_has_compatible_shallow_copy_type", "__set__"}


def _is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "is_on_gpu", False)


def _marked(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, torch.Tensor):
            tensor.untyped_storage().is_on_gpu = True
    return result


class MockGPU(TorchFunctionMode):
    """While this is entered, a tensor that is made on or moved to "cuda" says that it is there."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__" and function.__self__.__name__ == "device" and _is_on_gpu(args[0]):
            return GPU
        if name in ("to", "cpu"):
            return self._moved(*args, **kwargs) if name == "to" else self._moved(args[0], "cpu")
        if name in ("numpy", "__array__") and _is_on_gpu(args[0]):
            if not kwargs.get("force"):
                raise TypeError("can't convert a cuda tensor to numpy")
            return function(args[0].clone(), **kwargs)
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cuda":
            return _marked(function(*args, **kwargs | {"device": "cpu"}).clone())

        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        places = {_is_on_gpu(tensor) for tensor in tensors if tensor.ndim or _is_on_gpu(tensor)}
        if len(places) > 1 and (name not in _CROSSING or (name == "__getitem__" and not _is_on_gpu(args[0]))):
            raise RuntimeError(f"{name} was given tensors on both cuda and the CPU")
        result = function(*args, **kwargs)
        return _marked(result) if True in places and name != "copy_" else result

    def _moved(self, tensor, *args, copy=False, **kwargs):
        device, dtype, _, _ = torch._C._nn._parse_to(*args, **kwargs)
        if args and isinstance(args[0], torch.Tensor):
            to_gpu = _is_on_gpu(args[0])
        else:
            to_gpu = _is_on_gpu(tensor) if device is None else device.type == "cuda"
        moved = tensor.to(dtype or tensor.dtype, copy=copy or to_gpu != _is_on_gpu(tensor))
        return _marked(moved) if to_gpu else moved
