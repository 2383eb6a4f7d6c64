// Vector comparisons.
#include "semantics/valu_ops.h"

namespace {

enum Relation { kLess, kEqual, kGreater, kUnordered };

// The lanes in which each of the first three relations holds.
struct Ordering {
  u64 less, equal, greater;
};

template <class V>
[[gnu::always_inline]] inline Ordering order(const V& a, const V& b) {
  return {lanes_where(a < b), lanes_where(a == b), lanes_where(a > b)};
}

// In the half that starts at lane `first`.
template <class T>
[[gnu::always_inline]] inline Ordering order_half(const Row* a, const Row* b, int first) {
  if constexpr (same<T, i64> || same<T, u64>) {
    const Ordering low = order_half<u32>(a, b, first),
                   high = order_half<std::conditional_t<same<T, i64>, i32, u32>>(a + 1, b + 1, first);
    return {high.less | (high.equal & low.less), high.equal & low.equal,
            high.greater | (high.equal & low.greater)};
  } else {
    using Compared = std::conditional_t<same<T, f16>, f32, std::conditional_t<sizeof(T) == 2, i32, T>>;
    Compared x[kHalfLanes], y[kHalfLanes];
    each_lane_of_half([&](int lane) {
      x[lane] = lane_argument<T>(a, first + lane);
      y[lane] = lane_argument<T>(b, first + lane);
    });
    return order(__builtin_bit_cast(Vector<Compared, kHalfLanes>, x),
                 __builtin_bit_cast(Vector<Compared, kHalfLanes>, y));
  }
}

template <class T>
u64 compare(const Row* a, const Row* b, const Row*, Row*, const Wave&, LaneOptions options) {
  const auto counts = [&](Relation relation) { return -u32{bit(options.imm, relation)}; };
  u64 mask = 0;
  each_half(options.count, [&](int first) {
    const auto [less, equal, greater] = order_half<T>(a, b, first);
    mask |= ((less & counts(kLess)) | (equal & counts(kEqual)) | (greater & counts(kGreater)) |
             (~(less | equal | greater) & counts(kUnordered)))
            << first;
  });
  return mask;
}

// As an op, a comparison of 32 bits is one of these tests, which `imm` may negate.
enum Test : u8 { kIsLess = 1, kIsEqual = 2, kIsAtMost = 3, kDiffers = 5, kIsOrdered = 7 };

template <class T, Test Which, u32 Scalars>
void compare_op(Wave& wave, const Op* op, int count) {
  using Half = Vector<T, kHalfLanes>;
  const auto source = [&](int i, int first) {
    return __builtin_bit_cast(
        Half, bit(Scalars, i) ? HalfRow(op->word(wave, i)) : half_of(wave.v(op->low[i]), first));
  };
  const u64 mask = lanes_where(count, [&](int first) {
    const Half a = source(0, first), b = source(1, first);
    if constexpr (Which == kIsLess) return a < b;
    if constexpr (Which == kIsEqual) return a == b;
    if constexpr (Which == kIsAtMost) return a <= b;
    if constexpr (Which == kDiffers) return (a < b) | (a > b);
    if constexpr (Which == kIsOrdered) return (a == a) & (b == b);
  });
  write_mask(wave, *op, mask ^ -u64{op->imm});
  RUN_NEXT_OP(wave, op, count);
}

template <class T, Test Which>
constexpr OpHandler kCompareOps[] = {compare_op<T, Which, 0>, compare_op<T, Which, 1>,
                                     compare_op<T, Which, 2>};

template <class T>
OpHandler choose_comparison(Op& op, u32 scalars) {
  constexpr bool real = same<T, f32>;
  const bool negated = real ? bit(op.imm, kUnordered) : __builtin_popcount(op.imm) > 1;
  u32 relations = (negated ? ~op.imm : op.imm) & 7;
  if (!relations || scalars == 3) return nullptr;
  op.imm = negated;
  if (bit(relations, kGreater) && !bit(relations, kLess)) {
    std::swap(op.low[0], op.low[1]);
    std::swap(op.constants[0], op.constants[1]);
    scalars = scalars ? 3 - scalars : 0;
    relations ^= 1 << kGreater | 1 << kLess;
  }
  if constexpr (real) {
    if (relations == kIsAtMost) return kCompareOps<T, kIsAtMost>[scalars];
    if (relations == kDiffers) return kCompareOps<T, kDiffers>[scalars];
    if (relations == kIsOrdered) return kCompareOps<T, kIsOrdered>[scalars];
  }
  return relations == kIsLess ? kCompareOps<T, kIsLess>[scalars]
                              : kCompareOps<std::conditional_t<real, f32, u32>, kIsEqual>[scalars];
}

template <class T>
bool lower_comparison(const Inst& inst, Lowering& lowering) {
  if constexpr (sizeof(T) == 4) return lower_valu(inst, lowering, choose_comparison<T>);
  return lower_valu(inst, lowering);
}

template <class T>
constexpr Meaning kComparison = {.run = run_valu,
                                 .dst = Type::Mask,
                                 .src = {type_of<T>, type_of<T>},
                                 .lower = lower_comparison<T>,
                                 .lanes = compare<T>};

// The classes run: signalling NaN, quiet NaN, then -infinity up to +infinity.
template <class T>
bool in_class(T a, Unsigned<min<int>(sizeof(T), 4)> classes) {
  const u32 size = is_infinite(a) ? 3 : exponent(a) ? 2 : magnitude(a) ? 1 : 0;
  return classes >> (is_nan(a) ? !is_signalling(a) : is_negative(a) ? 5 - size : 6 + size) & 1;
}

// A name's place in its list has a bit for each relation that makes it true.
template <class T>
void add_relations(Meanings& table, const char* type) {
  constexpr const char* floats[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                    "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  constexpr const char* integers[] = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};
  constexpr bool real = is_float(type_of<T>);
  for (u8 i = 0; i < (real ? 16 : 8); ++i) {
    Meaning meaning = kComparison<T>;
    meaning.relations = i;
    const char* relation = real ? floats[i] : integers[i];
    table.add(Name("v_cmp_%s_%s", relation, type), meaning);
    table.add(Name("v_cmpx_%s_%s", relation, type), meaning, kWritesExec);
  }
  if constexpr (real) {
    table.add(Name("v_cmp_class_%s", type), valu<in_class<T>>, kRawFloat);
    table.add(Name("v_cmpx_class_%s", type), valu<in_class<T>>, kRawFloat | kWritesExec);
  }
}

}  // namespace

void add_compare(Meanings& table) {
  add_relations<f16>(table, "f16");
  add_relations<f32>(table, "f32");
  add_relations<f64>(table, "f64");
  add_relations<i16>(table, "i16");
  add_relations<u16>(table, "u16");
  add_relations<i32>(table, "i32");
  add_relations<u32>(table, "u32");
  add_relations<i64>(table, "i64");
  add_relations<u64>(table, "u64");
}
