"""Operations as a suite: the one generic check, under pytest-xdist."""
