// The MFMA that most products use, computed a whole tile at a time: 16-bit floats, one block, and the
// rounding of MatrixRounding::Aligned. matrix_sums.cpp has that rule in full. This has it for numbers of
// moderate size, where nothing overflows or is denormal, in half the steps.
#pragma once

#include "isa/matrix.h"

// Adds the product of A and B to the `sums`. Returns false, with nothing changed, if some number is not
// moderate.
bool add_moderate_tile(const Shape&, const Row* a, const Row* b, Row* sums);
