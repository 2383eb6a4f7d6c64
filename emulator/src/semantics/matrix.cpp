// MFMA and SMFMAC: where the matrices lie in the registers. They ignore EXEC.
//
// A line is a row of A or a column of B, counted on through the blocks. The lanes are dealt to the lines, and
// what is left splits K into runs.
#include "base/formats.h"
#include "machine/launch.h"
#include "semantics/matrix_sums.h"
#include "semantics/meanings.h"

namespace {

using enum Element;

const Mini& mini_format(Element element, bool ocp) {
  return element == Fp8   ? fp8(ocp)
         : element == Bf8 ? bf8(ocp)
         : element == Fp6 ? kFp6
         : element == Bf6 ? kBf6
                          : kFp4;
}

// The exponent of the format's smallest normal number.
int least_exponent(Element element, bool ocp) {
  return width(element) <= 8 ? 1 - mini_format(element, ocp).bias
                             : 1 - (element == F16 ? Float<f16>::kBias : Float<f32>::kBias);
}

// Item `index` of every lane, as an f32.
void unpack_item(f32* values, const Row* rows, int index, Element element, bool ocp) {
  const u32 first = index * width(element), shift = first % 32;
  Row codes = rows[first / 32] >> shift;
  if (shift + width(element) > 32) codes |= rows[first / 32 + 1] << (32 - shift);
  const auto each = [&](auto decode) {
    for (int lane = 0; lane < kLanes; ++lane) values[lane] = decode(lanes_of(codes)[lane]);
  };
  switch (element) {
    case F32:
      return each([](u32 code) { return from_bits<f32>(code); });
    case XF32:
      return each([](u32 code) { return from_bits<f32>(code & ~ones(13)); });
    case F16:
      return each([](u32 code) { return from_bits<f16>(code); });
    case BF16:
      return each([](u32 code) { return from_bits<f32>(code << 16); });
    case I8:
      return each([](u32 code) { return i8(code); });
    default:
      return each([&format = mini_format(element, ocp)](u32 code) { return format.decode(code); });
  }
}

// Takes the exponents out of the first `count` values.
void split_exponents(Factors& factors, int count, int least) {
  i32 top_field = 0;
  for (int i = 0; i < count; ++i) {
    const f32 value = factors.values[i];
    const i32 field = exponent(value), power = field == 255 ? 0 : max(field - Float<f32>::kBias, least);
    top_field = max(top_field, field);
    // In two steps, as 2**-127 is not a normal number.
    factors.values[i] = value * from_bits<f32>((Float<f32>::kBias + 1 - power) << 23) * 0.5f;
    factors.exponents[i] = value == 0 ? kZeroExponent : power;
  }
  factors.finite = top_field < 255;
  factors.largest_exponent = top_field - Float<f32>::kBias;
}

class Product {
 public:
  Product(Wave& wave, const Inst& inst) : wave(wave), inst(inst) {}

  void run() {
    const u64 bad_rows = undefined_lines(kMatrixA), bad_columns = undefined_lines(kMatrixB);
    shape.a == F64 ? multiply_doubles() : multiply();
    mark_results(bad_rows, bad_columns);
  }

 private:
  Wave& wave;
  const Inst& inst;
  const Shape& shape = inst.meaning->shape;
  const MatrixFields& fields = inst.matrix;
  const bool sparse = inst.has(kSparse), ocp = wave.launch->architecture.ocp_floats;
  const int m = shape.m, lines = m * shape.blocks, run_length = shape.items();
  const Operand& addend = sparse ? inst.dst : inst.src[kMatrixC];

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
  Element element(int operand) const { return operand == kMatrixA ? fields.a : fields.b; }
  int items(int operand) const { return operand == kMatrixA && sparse ? run_length / 2 : run_length; }

  // Where each step along K lies among an operand's items, for line 0.
  void place_items(u16* at, int operand) const {
    // Of 32 bytes, a lane's first 16 lie in the first half of K and the rest in the second.
    const int halves = inst.has(kAnyFormat) && width(element(operand)) == 8 ? 2 : 1,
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

  void read_factors(Factors& factors, u16* at, int operand, const Summation& summation) const {
    const Operand& source = inst.src[operand];
    const Row* rows = &wave.v(source.reg);
    Row rearranged[8];
    if (is_rearranged(operand)) {
      for (int row = 0; row < source.count; ++row)
        for (int lane = 0; lane < kLanes; ++lane)
          lanes_of(rearranged[row])[lane] = lanes_of(rows[row])[source_lane(operand, lane)];
      rows = rearranged;
    }
    const int count = items(operand) * kLanes;
    for (int i = 0; i < items(operand); ++i)
      unpack_item(factors.values + i * kLanes, rows, i, element(operand), ocp);
    if (summation.flushes) {
      const f32 least = power_of_two(least_exponent(element(operand), ocp));
      for (int i = 0; i < count; ++i)
        factors.values[i] = __builtin_fabsf(factors.values[i]) < least ? 0 : factors.values[i];
    }
    if (summation.aligned) split_exponents(factors, count, least_exponent(element(operand), ocp));
    // A strip is wider than the smallest matrices.
    poke(factors.values + count, Floats(0));
    poke(factors.exponents + count, Integers(0));
    place_items(at, operand);
    if (inst.has(kScaled)) apply_scales(factors, operand, at);
  }

  int first_index_bit() const { return fields.index_set * run_length % 32; }

  // A sparse row keeps two of each four steps along K, and has two bits to say where each belongs.
  void choose_columns(u16* chosen, const u16* at, const Row& indices, int line) const {
    for (int lane = line; lane < kLanes; lane += lines, at += run_length)
      for (int i = 0; i < run_length / 2; ++i)
        *chosen++ = at[i / 2 * 4 + bits(lanes_of(indices)[lane], first_index_bit() + 2 * i, 2)];
  }

  struct Place {
    int item, lane;
  };

  // Of a row's first result. Rows come in runs of four (one for f64), dealt to groups of lanes and then to
  // items.
  Place place_of(int row) const {
    if (shape.a == F64) return m == 4 ? Place{0, row / 4 * 4 + row % 4 * 16} : Place{row / 4, row % 4 * 16};
    const int lane = row / 4 * m;
    return {lane / kLanes * 4 + row % 4, lane % kLanes};
  }

  void start_from_addend() const {
    Row* const results = &wave.v(inst.dst.reg);
    if (addend.is_vector() && addend.reg != inst.dst.reg)
      memmove(results, &wave.v(addend.reg), inst.dst.count * sizeof(Row));
    for (int i = 0; !addend.is_vector() && i < inst.dst.count; ++i)
      results[i] = u32(addend.constant >> 32 * (i % addend.count));
  }

  void multiply() const {
    const Summation summation =
        summation_for(wave.launch->architecture, shape, bit(wave.mode.single_denormals, 0));
    Factors a, b;
    u16 a_at[kMaxDepth], b_at[kMaxDepth], chosen[kMaxDepth];
    read_factors(a, a_at, kMatrixA, summation);
    read_factors(b, b_at, kMatrixB, summation);
    Row indices;
    if (sparse) indices = wave.v(inst.src[kSparseIndices].reg);
    start_from_addend();
    for (int row = 0; row < lines; ++row) {
      if (sparse) choose_columns(chosen, b_at, indices, row);
      const auto [item, lane] = place_of(row);
      for (int column = 0; column < m; column += kStrip) {
        u32* const results = lanes_of(wave.v(inst.dst.reg + item)) + lane + column;
        Floats strip = peek<Floats>(results);
        summation.add({a, b, row, (row & -m) + column, a_at, sparse ? chosen : b_at, shape.k >> sparse},
                      strip, wave.mode.fp16_overflow);
        m < kStrip ? poke(results, strip.xyzw) : poke(results, strip);
      }
    }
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

  u64 undefined_lanes(const Operand& operand, u32 used) const {
    u64 lanes = 0;
    for (int reg = operand.reg; reg < operand.reg + operand.count; ++reg) {
      if (!wave.shadow(reg).lanes) continue;
      Row undefined;
      wave.undefined(reg, undefined);
      if (const u64 found = nonzero(undefined & used)) {
        wave.pass_origin(inst.dst, reg);
        lanes |= found;
      }
    }
    return lanes;
  }

  // An undefined item spoils its whole line.
  u64 undefined_lines(int operand) const {
    const Operand& scales = inst.src[kScaleA + operand];
    u64 lanes = undefined_lanes(inst.src[operand], ~0u) | undefined_lanes(scales, scales.part[0].mask());
    if (sparse && operand == kMatrixA)
      lanes |= undefined_lanes(inst.src[kSparseIndices], ones(run_length) << first_index_bit());
    u64 spoilt = 0;
    for (int lane = 0; lanes && lane < kLanes; ++lane)
      spoilt |= u64{bit(lanes, source_lane(operand, lane))} << lane % lines;
    return spoilt;
  }

  void mark_results(u64 bad_rows, u64 bad_columns) const {
    const int step = shape.a == F64 ? 2 : 1;
    u64 bad[32] = {};
    for (int i = 0; addend.is_vector() && i < inst.dst.count; ++i) {
      const u64 lanes = wave.shadow(addend.reg + i).lanes;
      if (lanes) wave.pass_origin(inst.dst, addend.reg + i);
      bad[i / step] |= lanes;
    }
    for (int row = 0; bad_rows | bad_columns && row < lines; ++row) {
      const auto [item, lane] = place_of(row);
      bad[item] |= (bit(bad_rows, row) ? ones(m) : bad_columns >> (row & -m) & ones(m)) << lane;
    }
    for (int i = 0; i < inst.dst.count; ++i) wave.shadow(inst.dst.reg + i) = {bad[i >> (step - 1)], 0};
  }
};

void run_matrix(Wave& wave, const Inst& inst) { Product(wave, inst).run(); }

const char* name_of(Element element) {
  constexpr const char* names[] = {"f32", "xf32", "f64", "f16", "bf16", "i8", "fp8", "bf8"};
  return names[int(element)];
}

void add_shape(Meanings& table, Shape shape, u64 flags = 0) {
  const char* const family = flags & kSparse ? "smfmac" : flags & kScaled ? "mfma_scale" : "mfma";
  const char* const result = shape.a == F64 ? "f64" : shape.a == I8 ? "i32" : "f32";
  const Name blocks("_%db", shape.blocks);
  const Name types = flags & kAnyFormat ? Name("f8f6f4")
                     : shape.a >= Fp8   ? Name("%s_%s", name_of(shape.a), name_of(shape.b))
                                        : Name("%s", name_of(shape.a));
  table.add(Name("v_%s_%s_%dx%dx%d%s_%s", family, result, shape.m, shape.m, shape.k,
                 shape.blocks > 1 ? blocks.text : "", types.text),
            {.run = run_matrix, .shape = shape}, flags | kMatrix);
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
    add_pair(table, element == I8 ? 64 : 32, element, element, kSparse);
  }
  add_pair(table, 64, I8, I8);
  for (Element a : (Element[]){Fp8, Bf8}) {
    for (Element b : (Element[]){Fp8, Bf8}) {
      add_pair(table, 32, a, b);
      add_pair(table, 64, a, b, kSparse);
    }
  }
  add_pair(table, 128, Fp8, Fp8, kAnyFormat);
  add_pair(table, 128, Fp8, Fp8, kAnyFormat | kScaled);
}
