// What all matrix instructions do, wherever their matrices lie in the registers. They ignore EXEC.
#pragma once

#include "machine/reports.h"
#include "semantics/matrix_sums.h"
#include "semantics/meanings.h"

// Of a result: its lane, and which of that lane's results it is.
struct Place {
  int item, lane;
};

// A Layout derives from this, and has these:
//   read_factors(factors, at, operand, form)   reads A or B, and puts in `at` where each step along K lies
//   row_lane(row), column_lane(row)            how far beyond `at` a row of A, and B's first column for it,
//   lie choose_columns(chosen, at, indices, row)   the steps along K that a sparse row keeps place_of(row) of
//   the row's first result
template <class Layout>
class Product {
 public:
  Product(Wave& wave, const Inst& inst) : wave(wave), inst(inst) {}

 protected:
  Wave& wave;
  const Inst& inst;
  const Shape& shape = inst.meaning->shape;
  const MatrixFields& fields = inst.matrix;
  const bool sparse = inst.has(kSparse), ocp = wave.launch->architecture.has(kOcpFloats);
  const int m = shape.m, lines = m * shape.blocks;
  const Operand& addend = sparse ? inst.dst : inst.src[kMatrixC];

  const Layout& layout() const { return static_cast<const Layout&>(*this); }
  Element element(int operand) const { return operand == kMatrixA ? fields.a : fields.b; }

  // A lane's index register holds as many sets of `index_bits` as fit.
  int first_index_bit(int index_bits) const { return fields.index_set * index_bits % 32; }

  // A sparse row keeps two of each four steps along K, and has two bits to say where each belongs.
  static void choose(u16* chosen, const u16* at, u32 indices, int count) {
    for (int i = 0; i < count; ++i) chosen[i] = at[i / 2 * 4 + bits(indices, 2 * i, 2)];
  }

  Row* start_from_addend() const {
    Row* const results = &wave.v(inst.dst.reg);
    if (addend.is_vector() && addend.reg != inst.dst.reg)
      memmove(results, &wave.v(addend.reg), inst.dst.count * sizeof(Row));
    for (int i = 0; !addend.is_vector() && i < inst.dst.count; ++i)
      results[i] = u32(addend.constant >> 32 * (i % addend.count));
    return results;
  }

  // `start` gives rows that hold C, an item in each. It comes after the other sources, which D may overlap.
  void add_products(const Summation& summation, bool clamp, auto start) const {
    Factors a, b;
    u16 a_at[kMaxDepth], b_at[kMaxDepth], chosen[kMaxDepth];
    layout().read_factors(a, a_at, kMatrixA, summation.form);
    layout().read_factors(b, b_at, kMatrixB, summation.form);
    Row indices;
    if (sparse) indices = wave.v(inst.src[kSparseIndices].reg);
    Row* const sums = start();
    for (int row = 0; row < lines; ++row) {
      if (sparse) layout().choose_columns(chosen, b_at, indices, row);
      const auto [item, lane] = layout().place_of(row);
      for (int column = 0; column < m; column += kStrip) {
        u32* const results = lanes_of(sums[item]) + lane + column;
        Floats strip = peek<Floats>(results);
        summation.add({a, b, layout().row_lane(row), layout().column_lane(row) + column, a_at,
                       sparse ? chosen : b_at, shape.k >> sparse},
                      strip, clamp);
        m < kStrip ? poke(results, strip.xyzw) : poke(results, strip);
      }
    }
  }

  // Those of `lanes` in which some of the bits `used` are undefined.
  u64 undefined_lanes(const Operand& operand, u32 used, u64 lanes = kAllLanes) const {
    u64 all = 0;
    for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
      if (!(wave.undefined.lanes(reg) & lanes)) continue;
      Row undefined;
      wave.undefined.read(reg, undefined);
      if (const u64 found = nonzero(undefined & used) & lanes) {
        wave.pass_origin(inst.dst, reg);
        all |= found;
      }
    }
    return all;
  }

  // The same for A with its indices, or for B.
  u64 undefined_factors(int operand, int index_bits, u64 lanes = kAllLanes) const {
    u64 all = undefined_lanes(inst.src[operand], ~0u, lanes);
    if (sparse && operand == kMatrixA)
      all |=
          undefined_lanes(inst.src[kSparseIndices], ones(index_bits) << first_index_bit(index_bits), lanes);
    return all;
  }

  // Adds to the undefined lanes of each item. The lines' bits are at `row_lane` and from `column_lane` on.
  void spoil(u64* bad, u64 bad_rows, u64 bad_columns) const {
    for (int row = 0; bad_rows | bad_columns && row < lines; ++row) {
      const auto [item, lane] = layout().place_of(row);
      const u64 columns =
          bit(bad_rows, layout().row_lane(row)) ? kAllLanes : bad_columns >> layout().column_lane(row);
      bad[item] |= (columns & ones(m)) << lane;
    }
  }

  // For results of `step` whole registers.
  void mark_results(u64 bad_rows, u64 bad_columns, int step) const {
    u64 bad[32] = {};
    for (int i = 0; addend.is_vector() && i < inst.dst.count; ++i) {
      const u64 lanes = wave.undefined.lanes(addend.reg + i);
      if (lanes) wave.pass_origin(inst.dst, addend.reg + i);
      bad[i / step] |= lanes;
    }
    spoil(bad, bad_rows, bad_columns);
    for (int i = 0; i < inst.dst.count; ++i) wave.undefined.set_lanes(inst.dst.reg + i, bad[i >> (step - 1)]);
  }
};

void add_wmma(Meanings&);
void add_deep_wmma(Meanings&);
