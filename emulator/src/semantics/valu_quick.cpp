#include "semantics/valu_quick.h"

[[gnu::noinline]] void keep_lanes(Wave& wave, int reg, int count, const Row* results, u64 lanes) {
  for (int row = 0; row < count; ++row) blend(wave.v(reg + row), results[row], lanes);
}

template <bool Long>
static Handler calling_handler(const Inst& inst) {
  if (inst.sources < 2) return quick_handler<nullptr, Long, 1, false>(inst);
  if (inst.sources == 2) return quick_handler<nullptr, Long, 2, false>(inst);
  return inst.src[2].type == Type::Mask ? quick_handler<nullptr, Long, 3, true>(inst)
                                        : quick_handler<nullptr, Long, 3, false>(inst);
}

void choose_valu(Inst& inst) {
  if (inst.modified || inst.has(kWritesExec | kUniform)) return;
  inst.set_quick_operands();
  bool any_long = inst.dst.count > 1;
  for (const Operand& source : inst.src) any_long |= source.count > 1 && source.type != Type::Mask;
  inst.run = any_long ? calling_handler<true>(inst) : calling_handler<false>(inst);
}
