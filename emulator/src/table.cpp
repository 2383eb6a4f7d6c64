#include <stdarg.h>

#include "isa.h"

Name::Name(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
}

void Table::add(Encoding encoding, int code, const char* name, const Op& meaning, u64 flags, u8 targets) {
  Op& op = ops[count++] = meaning;
  op.flags |= flags;
  op.encoding = encoding;
  op.targets = targets;
  op.code = code;
  snprintf(op.name, sizeof op.name, "%s", name);
  for (int target : Each{targets}) index[target][encoding][code] = count;
}

const Op* Table::find(Target target, Encoding encoding, u32 code) const {
  const int entry = index[lowest(target)][encoding][code];
  return entry ? &ops[entry - 1] : nullptr;
}

static Table all;

[[gnu::constructor]] static void fill_table() {
  void (*const families[])(Table&) = {add_scalar,        add_control,       add_integer,    add_float,
                                      add_convert,       add_compare,       add_cross_lane, add_matrix,
                                      add_scalar_memory, add_vector_memory, add_lds};
  for (auto add : families) add(all);
}

const Table& table() { return all; }
