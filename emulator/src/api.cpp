// The functions that native.py calls. It has checked every size and offset that they are given.
#include <fenv.h>

#include "machine.h"

extern "C" {
#pragma GCC visibility push(default)

u64 machine_size() { return sizeof(Machine); }

Code* load_code(const u8* image, u64 text_begin, u64 text_end, Target target, bool sram_ecc) {
  Code* code = allocate<Code>();
  Inst** decoded = allocate<Inst*>((text_end - text_begin) / 4 + 1);
  if (code && decoded) return &(*code = {image, text_begin, text_end, target, sram_ecc, decoded});
  free(code);
  free(decoded);
  return nullptr;
}

void unload_code(Code* code) {
  for (u64 i = 0; i <= (code->text_end - code->text_begin) / 4; ++i)
    if (code->decoded[i]) free(code->decoded[i]);
  free(code->decoded);
  free(code);
}

// `machine` is zeroed, page-aligned memory of machine_size() bytes, kept from one launch to the next.
void launch_kernel(Machine* machine, Code* code, const Launch* launch, Report* report) {
  machine->code = code;
  machine->launch = launch;
  machine->report = report;
  machine->counts = {};
  machine->running = nullptr;
  machine->buffers = nullptr;
  machine->scratch = nullptr;
  report->kind = nullptr;
  // Another library in this process may have turned on flush-to-zero.
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  if (!setjmp(machine->escape))
    run_launch(*machine);
  else
    prefer_race(*machine);
  fesetenv(&callers);
  report->counts = machine->counts;
  for (u32 i = 0; machine->buffers && i < launch->region_count; ++i) free(machine->buffers[i].lines);
  free(machine->buffers);
  free(machine->scratch);
}

// Returns the instruction's size. One that cannot be decoded prints as the directive that would assemble it.
int disassemble(Target target, const u8* code, u64 available, char* text, int capacity) {
  Inst inst;
  if (!decode(inst, target, code, available)) {
    print(inst, target, text, capacity);
  } else if (inst.size % 4) {
    inst.size = 1;
    snprintf(text, capacity, ".byte 0x%02x", *code);
  } else {
    snprintf(text, capacity, inst.size == 8 ? ".long 0x%08x, 0x%08x" : ".long 0x%08x", u32(inst.word),
             u32(inst.word >> 32));
  }
  return inst.size;
}

const char* opcode_name(Target target, Encoding encoding, u32 code) {
  const Op* op = table().find(target, encoding, code);
  return op ? op->name : nullptr;
}

// The first instruction at or after `offset` that some wave has reached, or -1.
i64 next_executed(const Code* code, u64 offset) {
  for (u64 at = max(offset, code->text_begin); at < code->text_end; at += 4)
    if (const Inst* inst = code->decoded[(at - code->text_begin) / 4]) return inst->offset;
  return -1;
}

#pragma GCC visibility pop
}
