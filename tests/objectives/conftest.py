import sys

import pytest
from numba.extending import is_jitted

from cvloss_ref.objectives.soft_dtw import SoftDTW


@pytest.fixture(scope="module")
def interpret_tslearn():
    """Run tslearn's kernels as plain Python: compiling them takes longer than all these tests."""
    SoftDTW()
    with pytest.MonkeyPatch.context() as patch:
        for module in [module for name, module in sys.modules.items() if name.startswith("tslearn.metrics.")]:
            for name, kernel in list(vars(module).items()):
                if is_jitted(kernel):
                    patch.setattr(module, name, kernel.py_func)
        yield
