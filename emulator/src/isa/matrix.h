// The shapes of matrix instructions, and what their fields choose.
#pragma once

#include "base/rows.h"

enum class Element : u8 { F32, XF32, F64, F16, BF16, I8, Fp8, Bf8, Fp6, Bf6, Fp4 };

constexpr int width(Element element) {
  constexpr int widths[] = {32, 32, 64, 16, 16, 8, 8, 8, 6, 6, 4};
  return widths[int(element)];
}

// `blocks` independent products, each of an m x k by a k x m matrix.
struct Shape {
  u8 m, k, blocks;
  Element a, b;

  // How many items of a dense A or B each lane holds.
  constexpr int items() const { return k * m * blocks / kLanes; }
  constexpr int result_registers() const { return m * m * blocks / kLanes * (a == Element::F64 ? 2 : 1); }
};

struct MatrixFields {
  Element a, b;
  u8 sharing = 0, shared = 0;  // 2**sharing blocks all take block `shared` of A
  u8 b_lanes = 0;              // a pattern that broadcasts or rotates B
  u8 negated = 0;              // a bit each for A, B and C
  u8 index_set = 0;            // of a sparse A
};
