// MFMA and SMFMAC. Products are summed in f64 and rounded once, which the hardware does not promise.
#include "decode.h"
#include "formats.h"
#include "machine.h"

namespace {

using enum Element;

constexpr int width(Element element) {
  return element == F64 ? 64 : element <= XF32 ? 32 : element <= BF16 ? 16 : 8;
}

// The lanes are dealt to rows first, then to blocks, and what is left splits K into runs.
int run_length(const Shape& shape) { return shape.k * shape.m * shape.blocks / kLanes; }

struct Matrices {
  Wave& wave;
  const Inst& inst;
  const Shape& shape = inst.op->shape;
  const u32 cbsz = bits(inst.word, 8, 3), abid = bits(inst.word, 11, 4), blgp = bits(inst.word, 61, 3);

  // Item `index` of those packed into a lane's registers. An undefined one spoils its row or column.
  f64 item(int reg, int lane, int index, Element element, bool& undefined) const {
    const int size = width(element), shift = index * size % 32;
    reg += index * size / 32;
    u64 value = lanes_of(wave.v(reg))[lane] >> shift;
    if (size == 64) value |= u64{lanes_of(wave.v(reg + 1))[lane]} << 32;
    undefined |= wave.sanitize && (wave.undefined(reg, lane) >> shift & ones(size) ||
                                   (size == 64 && wave.undefined(reg + 1, lane)));
    const bool ocp = wave.machine->code->target == kGfx950;
    switch (element) {
      case F32:
        return bit(wave.mode, 4) ? from_bits<f32>(value) : flush(from_bits<f32>(value));
      case XF32:
        return from_bits<f32>(value & ~ones(13));
      case F64:
        return from_bits<f64>(value);
      case F16:
        return from_bits<f16>(value);
      case BF16:
        return f32(from_bits<bf16>(value));
      case I8:
        return i8(value);
      case Fp8:
        return fp8(ocp).decode(u8(value));
      case Bf8:
        return bf8(ocp).decode(u8(value));
    }
  }

  // BLGP broadcasts or rotates groups of B's lanes. For f64 it negates A, B and C instead.
  int b_lane(int lane) const {
    if (shape.a == F64 || blgp == 0) return lane;
    if (blgp == 3) return (lane + 16) % kLanes;
    return blgp < 3 ? lane % 32 + 32 * (blgp - 1) : lane % 16 + 16 * (blgp - 4);
  }

  f64 sign(int operand) const { return shape.a == F64 && bit(blgp, operand) ? -1 : 1; }

  // Where item `index` of a lane's run of sparse A belongs: two of each four columns are kept.
  int sparse_column(int lane, int index, bool& undefined) const {
    const int set_bits = run_length(shape), shift = (cbsz ? 0 : abid * set_bits % 32) + 2 * index;
    undefined |= wave.sanitize && bits(wave.undefined(inst.src[2].reg, lane), shift, 2);
    return index / 2 * 4 + bits(lanes_of(wave.v(inst.src[2].reg))[lane], shift, 2);
  }

  struct Place {
    int block, row;
  };

  // Results come in runs of four rows (one for f64), dealt to groups of `m` lanes and then to registers.
  Place place(int lane, int index) const {
    const int group = lane / shape.m, groups = kLanes / shape.m;
    if (shape.a == F64) return shape.m == 4 ? Place{group % 4, group / 4} : Place{0, 4 * index + group};
    const int row = (index / 4 * groups + group) * 4 + index % 4;
    return {row / shape.m, row % shape.m};
  }

  void run() const {
    // Both are indexed by block * m + row (or column), and then by K.
    f64 a[kLanes][kMaxK], b[kLanes][kMaxK];
    u8 columns[kLanes][kMaxK];
    bool bad_a[kLanes] = {}, bad_b[kLanes] = {};
    const bool sparse = inst.has(kSparse);
    const int lines = shape.m * shape.blocks, length = run_length(shape), kept = length >> sparse;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int line = lane % lines, group = lane / lines, block = line / shape.m;
      const int a_block = sparse || shape.a == F64 ? block : (block >> cbsz << cbsz) + abid;
      for (int i = 0; i < kept; ++i) {
        a[line][group * kept + i] =
            sign(0) * item(inst.src[0].reg, lane + (a_block - block) * shape.m, i, shape.a, bad_a[line]);
        columns[line][group * kept + i] = group * length + (sparse ? sparse_column(lane, i, bad_a[line]) : i);
      }
      for (int i = 0; i < length; ++i)
        b[line][group * length + i] = sign(1) * item(inst.src[1].reg, b_lane(lane), i, shape.b, bad_b[line]);
    }

    const Operand& c = sparse ? inst.dst : inst.src[2];
    const int step = shape.a == F64 ? 2 : 1;
    Row results[32], undefined[32];
    for (int row = 0; row < inst.dst.count; row += step) {
      for (int lane = 0; lane < kLanes; ++lane) {
        const auto [block, i] = place(lane, row / step);
        const int left = block * shape.m + i, right = block * shape.m + lane % shape.m;
        bool bad = bad_a[left] || bad_b[right];
        u64 value = c.constant;
        for (int part = 0; part < step && c.is_vector(); ++part) {
          value |= u64{lanes_of(wave.v(c.reg + row + part))[lane]} << 32 * part;
          bad |= wave.sanitize && wave.undefined(c.reg + row + part, lane);
        }
        f64 sum = shape.a == F64  ? sign(2) * from_bits<f64>(value)
                  : shape.a == I8 ? f64(i32(value))
                                  : from_bits<f32>(value);
        for (int k = 0; k < shape.k >> sparse; ++k)
          sum = __builtin_fma(a[left][k], b[right][columns[left][k]], sum);
        value = shape.a == F64 ? bits_of(sum) : shape.a == I8 ? u32(i64(sum)) : bits_of(f32(sum));
        for (int part = 0; part < step; ++part) {
          lanes_of(results[row + part])[lane] = value >> 32 * part;
          lanes_of(undefined[row + part])[lane] = bad ? ~0u : 0;
        }
      }
    }
    wave.pass_origin(inst.dst);
    // Matrix instructions ignore EXEC.
    for (int row = 0; row < inst.dst.count; ++row) {
      wave.v(inst.dst.reg + row) = results[row];
      wave.set_undefined(inst.dst.reg + row, undefined[row], kAllLanes);
    }
  }

  static constexpr int kMaxK = 64;
};

void run_matrix(Wave& wave, const Inst& inst) {
  if (bit(wave.mode, kFp16Overflow))
    fault(*wave.machine, "unsupported-mode", {}, "FP16_OVFL is not emulated for matrix instructions");
  Matrices{wave, inst}.run();
}

const char* name_of(Element element) {
  constexpr const char* names[] = {"f32", "xf32", "f64", "f16", "bf16", "i8", "fp8", "bf8"};
  return names[int(element)];
}

void add(Table& t, int code, Shape shape, u8 targets, u64 flags = 0, const char* old_suffix = "") {
  const Op op{.run = run_matrix, .flags = flags | kMatrix, .shape = shape};
  const Name stem("v_%s_%s_%dx%dx%d", flags & kSparse ? "smfmac" : "mfma",
                  shape.a == F64  ? "f64"
                  : shape.a == I8 ? "i32"
                                  : "f32",
                  shape.m, shape.m, shape.k);
  const Name types =
      shape.a >= Fp8 ? Name("%s_%s", name_of(shape.a), name_of(shape.b)) : Name("%s", name_of(shape.a));
  const Name blocks = shape.blocks > 1 ? Name("_%db", shape.blocks) : Name("%s", "");
  if (targets & kGfx90a)
    t.add(VOP3P, code, Name("%s%s%s", stem.text, types.text, old_suffix), op, 0, kGfx90a);
  if (targets & kGfx94x)
    t.add(VOP3P, code, Name("%s%s_%s", stem.text, blocks.text, types.text), op, 0, targets & kGfx94x);
}

// The five shapes of one element type, where a lane holds `k` items of A.
void add_family(Table& t, const int (&codes)[5], u8 k, Element element, u8 targets,
                const char* old_suffix = "") {
  const Shape shapes[] = {{32, k, 2}, {16, k, 4}, {4, k, 16}, {32, u8(2 * k), 1}, {16, u8(4 * k), 1}};
  for (int i = 0; i < 5; ++i) {
    // Later targets dropped the single-block i8 forms of this size.
    const u8 having = element == I8 && i >= 3 ? u8{kGfx90a} : targets;
    add(t, codes[i], {shapes[i].m, shapes[i].k, shapes[i].blocks, element, element}, having, 0, old_suffix);
  }
}

// The 16x16 shape, and the 32x32 one with half its K.
void add_pair(Table& t, int code16, int code32, u8 k, Element a, Element b, u8 targets, u64 flags = 0) {
  add(t, code16, {16, k, 1, a, b}, targets, flags);
  add(t, code32, {32, u8(k / 2), 1, a, b}, targets, flags);
}

}  // namespace

MatrixRegisters matrix_registers(const Op& op) {
  const Shape& shape = op.shape;
  const int b = run_length(shape) * width(shape.b) / 32;
  return {op.flags & kSparse ? b / 2 : b, b,
          shape.m * shape.m * shape.blocks / kLanes * (shape.a == F64 ? 2 : 1)};
}

void add_matrix(Table& t) {
  add_family(t, {64, 65, 66, 68, 69}, 1, F32, kAnyTarget);
  add_family(t, {72, 73, 74, 76, 77}, 4, F16, kAnyTarget);
  add_family(t, {80, 81, 82, 84, 85}, 4, I8, kAnyTarget);
  add_family(t, {93, 94, 95, 96, 97}, 4, BF16, kGfx94x);
  add_family(t, {99, 100, 101, 102, 103}, 4, BF16, kGfx90a, "_1k");
  add_family(t, {104, 105, 107, 108, 109}, 2, BF16, kGfx90a);
  add(t, 110, {16, 4, 1, F64, F64}, kAnyTarget);
  add(t, 111, {4, 4, 4, F64, F64}, kAnyTarget);
  add_pair(t, 62, 63, 8, XF32, XF32, kGfx942);
  add_pair(t, 87, 86, 32, I8, I8, kGfx94x);
  add_pair(t, 84, 85, 32, F16, F16, kGfx950);
  add_pair(t, 53, 55, 32, BF16, BF16, kGfx950);
  add_pair(t, 54, 56, 64, I8, I8, kGfx950);
  add_pair(t, 98, 100, 32, F16, F16, kGfx94x, kSparse);
  add_pair(t, 102, 104, 32, BF16, BF16, kGfx94x, kSparse);
  add_pair(t, 106, 108, 64, I8, I8, kGfx94x, kSparse);
  for (int i = 0; i < 4; ++i) {
    const Element a = i & 2 ? Fp8 : Bf8, b = i & 1 ? Fp8 : Bf8;
    add_pair(t, 112 + i, 116 + i, 32, a, b, kGfx94x);
    add_pair(t, 120 + i, 124 + i, 64, a, b, kGfx94x, kSparse);
  }
}
