// The shapes of matrix instructions, and what their fields choose.
#pragma once

#include "base/rows.h"

enum class Element : u8 { F32, XF32, F64, F16, BF16, I32, I8, U8, I4, U4, Fp8, Bf8, Fp6, Bf6, Fp4 };

struct ElementType {
  const char* name;
  int width;
};

inline constexpr ElementType kElementTypes[] = {
    {"f32", 32}, {"xf32", 32}, {"f64", 64}, {"f16", 16}, {"bf16", 16}, {"i32", 32}, {"i8", 8},  {"u8", 8},
    {"i4", 4},   {"u4", 4},    {"fp8", 8},  {"bf8", 8},  {"fp6", 6},   {"bf6", 6},  {"fp4", 4},
};

// Of the instructions that choose the formats of A and B.
constexpr Element kAnyFormats[8] = {Element::Fp8, Element::Bf8, Element::Fp6, Element::Bf6, Element::Fp4};

enum class ScaleFormat : u8 { E8M0, E5M3, E4M3 };

constexpr const char* name_of(Element element) { return kElementTypes[int(element)].name; }
constexpr int width(Element element) { return kElementTypes[int(element)].width; }
constexpr bool is_float8(Element element) { return element == Element::Fp8 || element == Element::Bf8; }

// `blocks` independent products, each of an m x k by a k x m matrix.
struct Shape {
  u8 m, k, blocks;
  Element a, b;
  Element result = a == Element::F64 ? a : a == Element::I8 ? Element::I32 : Element::F32;
  Element addend = result;

  // On CDNA: how many items of a dense A or B each lane holds, and how many registers D takes.
  constexpr int items() const { return k * m * blocks / kLanes; }
  constexpr int result_registers() const { return m * m * blocks / kLanes * width(result) / 32; }
};

struct MatrixFields {
  Element a, b;
  u8 negated = 0;    // a bit each for A, B and C
  u8 index_set = 0;  // of a sparse A

  // CDNA's.
  u8 sharing = 0, shared = 0;  // 2**sharing blocks all take block `shared` of A
  u8 b_lanes = 0;              // a pattern that broadcasts or rotates B

  // RDNA's.
  bool repeated : 1 = false;         // each 16 lanes hold all of A and B
  bool upper_half : 1 = false;       // of the registers of C and D, where they hold one 16-bit result
  bool absolute_addend : 1 = false;  // before it is negated
  bool saturates : 1 = false;
  u8 negated_products : 2 = 0;  // a bit each for the even and the odd ones

  // CDNA5's, for A and B.
  ScaleFormat scale_formats[2] = {};
  u8 upper_scales = 0;  // a bit each: they lie in lanes 16 to 31
};
