from itertools import islice

import pytest
from fuzz_readers import TARGETS, fuzz


@pytest.mark.parametrize("name", TARGETS)
def test_damaged_files_are_accepted_or_refused(name, tmp_path):
    assert set(islice(fuzz(TARGETS[name], 0, tmp_path), 300)) == {"accepted", "refused"}
