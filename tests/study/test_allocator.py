import platform

import psutil
import pytest
import torch

from cvloss_ref.study.allocator import reusing_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_memory_is_kept_while_training_and_given_back_after():
    size = 2**27

    def resident_after_a_large_tensor():
        torch.ones(size, dtype=torch.uint8)
        return psutil.Process().memory_info().rss

    with reusing_memory(torch.device("cpu")):
        kept = resident_after_a_large_tensor()
    assert resident_after_a_large_tensor() < kept - size / 2
