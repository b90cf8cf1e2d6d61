from typing import NamedTuple

class PoolInfo(NamedTuple):
    used_bytes: int
    cached_bytes: int
    cached_blocks: int

def pool_info() -> PoolInfo: ...
def release_pool() -> None: ...
def set_pool_limit(nbytes: int | None) -> int | None: ...
