// MFMA and SMFMAC: where the matrices lie in the registers.
//
// A line is a row of A or a column of B, counted on through the blocks. The lanes are dealt to the lines, and
// what is left splits K into runs.
#include "isa/hazards.h"
#include "semantics/matrix_product.h"
#include "semantics/matrix_tiles.h"

namespace {

using enum Element;

class Mfma : public Product<Mfma> {
 public:
  using Product::Product;

  void run() {
    if (!wave.tail_may_be_undefined) return shape.a == F64 ? multiply_doubles() : multiply();
    const u64 bad_rows = undefined_lines(kMatrixA), bad_columns = undefined_lines(kMatrixB);
    shape.a == F64 ? multiply_doubles() : multiply();
    mark_results(bad_rows, bad_columns, shape.a == F64 ? 2 : 1);
  }

 private:
  friend Product;
  const int run_length = shape.items();

  // The lane that stands in for `lane`: blocks may share one's A, and B may be broadcast or rotated.
  int source_lane(int operand, int lane) const {
    if (operand == kMatrixA) {
      const int block = lane % lines / m,
                shared = (block >> fields.sharing << fields.sharing) + fields.shared;
      return lane + (shared - block) * m;
    }
    const int pattern = fields.b_lanes;
    if (pattern == 0) return lane;
    if (pattern == 3) return (lane + 16) % kLanes;
    return pattern < 3 ? lane % 32 + 32 * (pattern - 1) : lane % 16 + 16 * (pattern - 4);
  }

  bool is_rearranged(int operand) const { return operand == kMatrixA ? fields.sharing : fields.b_lanes; }
  int items(int operand) const { return operand == kMatrixA && sparse ? run_length / 2 : run_length; }
  int row_lane(int row) const { return row; }
  int column_lane(int row) const { return row & -m; }

  // Where each step along K lies among an operand's items, for line 0.
  void place_items(u16* at, int operand) const {
    // Of 32 bytes, a lane's first 16 lie in the first half of K and the rest in the second.
    const int halves = inst.src[operand].count == 8 && width(element(operand)) >= 8 ? 2 : 1,
              length = items(operand) / halves;
    for (int half = 0; half < halves; ++half)
      for (int lane = 0; lane < kLanes; lane += lines)
        for (int i = 0; i < length; ++i) *at++ = (half * length + i) * kLanes + lane;
  }

  // Each 32 steps along K have a scale, which is a bare exponent. 255 is NaN.
  void apply_scales(Factors& factors, int operand, const u16* at) const {
    const Operand& scales = inst.src[kScaleA + operand];
    i32 largest = 0;
    for (int k = 0; k < shape.k; ++k) {
      for (int line = 0; line < m; ++line) {
        const i32 scale = bits(lanes_of(wave.v(scales.reg))[k / 32 * m + line], scales.part[0].shift, 8);
        factors.exponents[at[k] + line] += scale - Float<f32>::kBias;
        if (scale == 255) factors.values[at[k] + line] = __builtin_nanf("");
        largest = max(largest, scale);
      }
    }
    factors.finite &= largest < 255;
    factors.largest_exponent += largest - Float<f32>::kBias;
  }

  void read_factors(Factors& factors, u16* at, int operand, FactorForm form) const {
    const Operand& source = inst.src[operand];
    const Row* rows = &wave.v(source.reg);
    Row rearranged[8];
    if (is_rearranged(operand)) {
      for (int row = 0; row < source.count; ++row)
        for (int lane = 0; lane < kLanes; ++lane)
          lanes_of(rearranged[row])[lane] = lanes_of(rows[row])[source_lane(operand, lane)];
      rows = rearranged;
    }
    factors.read(rows, items(operand), element(operand), ocp, form);
    place_items(at, operand);
    if (inst.has(kScaled)) apply_scales(factors, operand, at);
  }

  void choose_columns(u16* chosen, const u16* at, const Row& indices, int line) const {
    for (int lane = line; lane < kLanes; lane += lines, at += run_length, chosen += run_length / 2)
      choose(chosen, at, lanes_of(indices)[lane] >> first_index_bit(run_length), run_length / 2);
  }

  // Of a row's first result. Rows come in runs of four (one for f64), dealt to groups of lanes and then to
  // items.
  Place place_of(int row) const {
    if (shape.a == F64) return m == 4 ? Place{0, row / 4 * 4 + row % 4 * 16} : Place{row / 4, row % 4 * 16};
    const int lane = row / 4 * m;
    return {lane / kLanes * 4 + row % 4, lane % kLanes};
  }

  bool is_plain_tile() const {
    const auto spares = [&](int operand) { return !overlap(inst.dst, inst.src[operand]); };
    return wave.launch->architecture.matrix_rounding == MatrixRounding::Aligned && !sparse &&
           !is_rearranged(kMatrixA) && !is_rearranged(kMatrixB) && spares(kMatrixA) && spares(kMatrixB) &&
           (addend.reg == inst.dst.reg || spares(kMatrixC));
  }

  void multiply() const {
    const Row *const a = &wave.v(inst.src[kMatrixA].reg), *const b = &wave.v(inst.src[kMatrixB].reg);
    if (width(shape.a) == 16 && is_plain_tile() && add_moderate_tile(shape, a, b, start_from_addend()))
      return;
    const Summation summation =
        summation_for(wave.launch->architecture, shape, bit(wave.mode.single_denormals, 0));
    add_products(summation, wave.mode.fp16_overflow, [&] { return start_from_addend(); });
  }

  // A chain of fused multiply-adds.
  [[gnu::noinline]] void multiply_doubles() const {
    const auto number = [&](int operand, int reg, int lane) {
      const u64 value = lanes_of(wave.v(reg))[lane] | u64{lanes_of(wave.v(reg + 1))[lane]} << 32;
      return from_bits<f64>(value ^ u64{bit(fields.negated, operand)} << 63);
    };
    f64 a[kLanes], b[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      a[lane] = number(kMatrixA, inst.src[kMatrixA].reg, lane);
      b[lane] = number(kMatrixB, inst.src[kMatrixB].reg, lane);
    }
    start_from_addend();
    for (int row = 0; row < lines; ++row) {
      const auto [item, first] = place_of(row);
      const int reg = inst.dst.reg + 2 * item;
      for (int column = 0; column < m; ++column) {
        f64 sum = number(kMatrixC, reg, first + column);
        for (int lane = 0; lane < kLanes; lane += lines)
          sum = __builtin_fma(a[lane + row], b[lane + (row & -m) + column], sum);
        for (int half = 0; half < 2; ++half)
          lanes_of(wave.v(reg + half))[first + column] = bits_of(sum) >> 32 * half;
      }
    }
  }

  // An undefined item spoils its whole line.
  u64 undefined_lines(int operand) const {
    const Operand& scales = inst.src[kScaleA + operand];
    const u64 lanes = undefined_factors(operand, run_length) | undefined_lanes(scales, scales.part[0].mask());
    u64 spoilt = 0;
    for (int lane = 0; lanes && lane < kLanes; ++lane)
      spoilt |= u64{bit(lanes, source_lane(operand, lane))} << lane % lines;
    return spoilt;
  }
};

void run_mfma(Wave& wave, const Inst& inst) { Mfma(wave, inst).run(); }

void add_shape(Meanings& table, Shape shape, u64 flags = 0) {
  const char* const family = flags & kSparse ? "smfmac" : flags & kScaled ? "mfma_scale" : "mfma";
  const Name blocks("_%db", shape.blocks);
  const Name types = flags & kAnyFormat   ? Name("f8f6f4")
                     : is_float8(shape.a) ? Name("%s_%s", name_of(shape.a), name_of(shape.b))
                                          : Name("%s", name_of(shape.a));
  table.add(Name("v_%s_%s_%dx%dx%d%s_%s", family, name_of(shape.result), shape.m, shape.m, shape.k,
                 shape.blocks > 1 ? blocks.text : "", types.text),
            {.run = run_mfma, .shape = shape}, flags | kMatrix);
}

// The 16x16 shape, and the 32x32 one with half its K.
void add_pair(Meanings& table, u8 k, Element a, Element b, u64 flags = 0) {
  add_shape(table, {16, k, 1, a, b}, flags);
  add_shape(table, {32, u8(k / 2), 1, a, b}, flags);
}

// The five shapes in which a lane holds `items` of A.
void add_family(Meanings& table, u8 items, Element element) {
  add_shape(table, {32, items, 2, element, element});
  add_shape(table, {16, items, 4, element, element});
  add_shape(table, {4, items, 16, element, element});
  add_pair(table, 4 * items, element, element);
}

}  // namespace

void add_matrix(Meanings& table) {
  add_shape(table, {16, 4, 1, F64, F64});
  add_shape(table, {4, 4, 4, F64, F64});
  add_family(table, 1, F32);
  add_pair(table, 8, XF32, XF32);
  add_family(table, 2, BF16);
  for (Element element : (Element[]){F16, BF16, I8}) {
    add_family(table, 4, element);
    add_pair(table, 32, element, element);
    for (u8 k : {32, 64}) add_pair(table, element == I8 ? 2 * k : k, element, element, kSparse);
  }
  add_pair(table, 64, I8, I8);
  for (Element a : (Element[]){Fp8, Bf8}) {
    for (Element b : (Element[]){Fp8, Bf8}) {
      add_pair(table, 32, a, b);
      for (u8 k : {64, 128}) add_pair(table, k, a, b, kSparse);
    }
  }
  add_pair(table, 128, Fp8, Fp8, kAnyFormat);
  add_pair(table, 128, Fp8, Fp8, kAnyFormat | kScaled);
  add_wmma(table);
  add_deep_wmma(table);
}
