"""PyTorch's private names."""

import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

_HOOKS = ('forward_hooks', 'forward_pre_hooks', 'backward_hooks', 'backward_pre_hooks')


def cpu_has_bf16() -> bool:
    """The public capability string does not tell bf16 in hardware from its slower emulation."""
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def has_hooks(module: nn.Module) -> bool:
    """Whether calling the module would run a hook. Nothing public lists them."""
    return any(getattr(module, f'_{kind}') or getattr(nn.modules.module, f'_global_{kind}') for kind in _HOOKS)


def stop_workers(loader: object) -> None:
    """End a loader's persistent workers, for which nothing is public. Its next use starts new ones."""
    if isinstance(loader, DataLoader) and loader._iterator is not None:
        loader._iterator._shutdown_workers()  # type: ignore[attr-defined]
        loader._iterator = None


# oneDNN's packed linear layer, with a fused activation, is otherwise reached only through torch.compile.


def can_pack(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith('AVX'):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def pack_weight(weight: Tensor, usual_rows: int) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), usual_rows)


def packed_linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    algorithm = 'none' if activation == 'gelu' else ''
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, activation, [], algorithm)
