#include "machine/module.h"

#include "isa/opcodes.h"
#include "machine/reports.h"

u64 next_module_address(const Device& device) {
  u64 slot = 0;
  while (slot < device.board.modules.size() && device.board.modules[slot]) ++slot;
  return kFirstModule + slot * kModuleSpacing;
}

static bool map_segments(Memory& memory, Module& module, const km_image& image) {
  for (const auto& [offset, size, writable] : std::span(image.segments, image.segment_count)) {
    if (!size) continue;
    if (!memory.is_free(module.address + offset, size)) return false;
    module.segments.push_back(&memory.map(plain_region(module.address + offset, size, &module.image[offset],
                                                       KM_CODE, writable ? KM_READ_WRITE : KM_READ, true)));
  }
  return true;
}

Module* load_module(Device& device, const km_image& image) {
  const u64 address = next_module_address(device), slot = (address - kFirstModule) / kModuleSpacing;
  if (address >= kArgumentsAddress || image.size > kModuleSpacing) return nullptr;
  auto made = std::make_unique<Module>();
  made->address = address;
  made->image.assign(image.bytes, image.bytes + image.size);
  made->text_begin = image.text_begin;
  made->text_end = image.text_end;
  made->formats.assign(image.formats, image.formats + image.formats_size);
  made->sram_ecc = image.sram_ecc && !device.architecture.has(kRadeonOpcodes);
  if (device.architecture.has(kRegisterBanks))
    made->banks.read(device.architecture, image.bytes, image.text_begin, image.text_end);
  device.board.modules.resize(max<u64>(device.board.modules.size(), slot + 1));
  Module& module = *(device.board.modules[slot] = std::move(made));
  if (map_segments(device.memory, module, image)) return &module;
  unload_module(device, module);
  return nullptr;
}

void unload_module(Device& device, Module& module) {
  notify(device.board.observers, &Observer::unloaded, module);
  for (const Buffer* segment : module.segments) device.memory.free(*segment);
  device.board.modules[(module.address - kFirstModule) / kModuleSpacing].reset();
}

static const char* decode_at(const Launch& launch, Inst& inst, u64 offset) {
  const Module& module = launch.module;
  return launch.architecture.encodings->decode(inst, launch.architecture, module.image.data() + offset,
                                               module.text_end - offset);
}

bool look_at(const Launch& launch, u64 offset, Inst& inst) {
  if (!launch.module.has_code_at(offset) || decode_at(launch, inst, offset)) return false;
  inst.offset = offset;
  launch.module.banks.apply(inst);
  return true;
}

static void refuse(Wave& wave, const Inst& inst) {
  Launch& launch = *wave.launch;
  Inst again;
  const char* reason = decode_at(launch, again, inst.offset);
  fault(launch, "unknown-instruction", {.address = launch.module.address + inst.offset}, "%s",
        reason ? reason : "the kernel has changed its own code");
}

static bool is_arithmetic(const char* name) {
  constexpr const char* kWords[] = {"_add", "_sub",  "_mul",    "_mad", "_fma", "_mac", "_max",
                                    "_min", "_mfma", "_smfmac", "wmma", "_dot", "_cvt", "_div",
                                    "_rcp", "_rsq",  "_sqrt",   "_exp", "_log"};
  for (const char* word : kWords)
    if (strstr(name, word)) return true;
  return false;
}

static void prepare(Inst& inst) {
  inst.run = inst.meaning->run;
  if (!inst.is_memory()) inst.computes = is_arithmetic(inst.opcode->name);
  if (inst.is_memory() || inst.has(kMessage | kBarrier)) inst.fills = inst.dst.registers();
}

// Both operations read before either writes, so the second reads a copy of the first one's destination.
static void run_dual(Wave& wave, const Inst& dual) {
  for (int i = 0; i < 2; ++i) wave.copy_row(kDualCopy + i, (dual.dst.reg & ~1) + i);
  for (const Inst* one : dual.dual.operations) {
    wave.current = one;
    one->run(wave, *one);
  }
}

Inst prepared_at(const Launch& launch, u64 offset) {
  Inst inst;
  if (look_at(launch, offset, inst)) {
    prepare(inst);
    if (inst.has(kDual)) inst.run = run_dual;
  } else {
    inst = {};
    inst.run = refuse;
    inst.offset = offset;
  }
  return inst;
}

static Inst& add_instruction(Launch& launch, const Inst& inst) {
  constexpr u32 kMost = 1 << kInstructionBits;
  std::deque<Inst>& all = launch.module.instructions;
  if (all.size() == kMost)
    fault(launch, "host-memory", {}, "the code object runs more than %u different instructions", kMost);
  all.push_back(inst);
  all.back().number = all.size() - 1;
  return all.back();
}

const Inst& keep_instruction(Launch& launch, const Inst& prepared) {
  auto& known = launch.module.instruction_at;
  const auto place = known.lower_bound(prepared.offset);
  if (place != known.end() && place->first == prepared.offset) return *place->second;
  Inst& inst = add_instruction(launch, prepared);
  for (int which = 0; inst.has(kDual) && which < 2; ++which) {
    Inst& one = add_instruction(launch, dual_operation(inst, which));
    prepare(one);
    inst.dual.operations[which] = &one;
  }
  known.emplace_hint(place, inst.offset, &inst);
  return inst;
}
