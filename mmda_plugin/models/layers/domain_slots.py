"""A lasting number for each training domain."""

import zlib
from collections.abc import Sequence

import torch
from mmengine.dist import all_gather_object
from torch import Tensor, nn

from ...errors import MMDAError
from ...tables import fold


class DomainSlots(nn.Module):
    """Numbers domains as training meets them, alike on every process, and keeps the numbers with the weights."""

    owners: Tensor  # a checksum of each slot's name, or -1

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer('owners', torch.full((count,), -1))

    @property
    def taken(self) -> Tensor:
        return self.owners >= 0

    def forward(self, names: Sequence[str]) -> Tensor:
        """The slots (B,), on the CPU."""
        keys = [zlib.crc32(fold(name).encode()) for name in names]
        known = [key for key in self.owners.tolist() if key >= 0]
        if new := set().union(*all_gather_object(set(keys))) - set(known):
            known += sorted(new)
            if len(known) > len(self.owners):
                raise MMDAError(f'Training has more than {len(self.owners)} domains. Raise model.max_domains.')
            self.owners[: len(known)].copy_(torch.tensor(known))
        return torch.tensor([known.index(key) for key in keys])
