// VOPC. The low bits of a comparison's opcode say which relations make it true.
#include "valu.h"

namespace {

enum Relation { kLess, kEqual, kGreater, kUnordered };

template <class T>
bool compare(T a, T b, Env env) {
  const bool ordered = ((a < b) & bit(env.imm, kLess)) | ((a == b) & bit(env.imm, kEqual)) |
                       ((a > b) & bit(env.imm, kGreater));
  if constexpr (is_float(type_of<T>)) return ordered | (((a != a) | (b != b)) & bit(env.imm, kUnordered));
  return ordered;
}

// The classes run: signalling NaN, quiet NaN, then -infinity up to +infinity.
template <class T>
bool in_class(T a, u32 classes) {
  const u32 size = is_infinite(a) ? 3 : exponent(a) ? 2 : magnitude(a) ? 1 : 0;
  return classes >> (is_nan(a) ? !is_signalling(a) : is_negative(a) ? 5 - size : 6 + size) & 1;
}

template <class T>
void add_relations(Table& t, int first, const char* type) {
  constexpr const char* floats[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                    "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  constexpr const char* integers[] = {"f", "lt", "eq", "le", "gt", "ne", "ge", "t"};
  constexpr bool real = is_float(type_of<T>);
  for (int i = 0; i < (real ? 16 : 8); ++i) {
    const char* relation = real ? floats[i] : integers[i];
    t.add(VOPC, first + i, Name("v_cmp_%s_%s", relation, type), valu<compare<T>>);
    t.add(VOPC, first + 16 + i, Name("v_cmpx_%s_%s", relation, type), valu<compare<T>>, kWritesExec);
  }
}

template <class T>
void add_floats(Table& t, int first, int class_code, const char* type) {
  add_relations<T>(t, first, type);
  t.add(VOPC, class_code, Name("v_cmp_class_%s", type), valu<in_class<T>>, kRawFloat);
  t.add(VOPC, class_code + 1, Name("v_cmpx_class_%s", type), valu<in_class<T>>, kRawFloat | kWritesExec);
}

}  // namespace

void add_compare(Table& t) {
  add_floats<f16>(t, 0x20, 0x14, "f16");
  add_floats<f32>(t, 0x40, 0x10, "f32");
  add_floats<f64>(t, 0x60, 0x12, "f64");
  add_relations<i16>(t, 0xa0, "i16");
  add_relations<u16>(t, 0xa8, "u16");
  add_relations<i32>(t, 0xc0, "i32");
  add_relations<u32>(t, 0xc8, "u32");
  add_relations<i64>(t, 0xe0, "i64");
  add_relations<u64>(t, 0xe8, "u64");
}
