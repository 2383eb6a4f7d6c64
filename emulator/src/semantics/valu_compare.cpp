// Vector comparisons.
#include "semantics/valu_quick.h"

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

template <class T>
Ordering order_rows(const Row* a, const Row* b) {
  if constexpr (same<T, i64> || same<T, u64>) {
    const Ordering low = order(*a, *b), high = order_rows<Choose<same<T, i64>, i32, u32>>(a + 1, b + 1);
    return {high.less | (high.equal & low.less), high.equal & low.equal,
            high.greater | (high.equal & low.greater)};
  } else {
    using Compared = Choose<same<T, f16>, f32, Choose<sizeof(T) == 2, i32, T>>;
    Compared x[kLanes], y[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      x[lane] = lane_argument<T>(a, lane);
      y[lane] = lane_argument<T>(b, lane);
    }
    return order(__builtin_bit_cast(Vector<Compared, kLanes>, x),
                 __builtin_bit_cast(Vector<Compared, kLanes>, y));
  }
}

template <class T>
u64 compare(const Row* a, const Row* b, const Row*, Row*, const Wave&, const Inst& inst) {
  const auto [less, equal, greater] = order_rows<T>(a, b);
  const auto counts = [&](Relation relation) { return -u64{bit(inst.imm, relation)}; };
  return (less & counts(kLess)) | (equal & counts(kEqual)) | (greater & counts(kGreater)) |
         (~(less | equal | greater) & counts(kUnordered));
}

template <class T>
constexpr Meaning kComparison = {.run = run_valu,
                                 .dst = Type::Mask,
                                 .src = {type_of<T>, type_of<T>},
                                 .specialise = choose_valu,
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
    if constexpr (sizeof(T) == 4) meaning = inlined<kComparison<T>>;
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
