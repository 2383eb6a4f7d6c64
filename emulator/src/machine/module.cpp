#include "machine/module.h"

#include "observe/profile.h"
#include "observe/wait_states.h"
#include "semantics/valu.h"

u64 next_module_address(const Device& device) {
  u64 slot = 0;
  while (slot < device.modules.size && device.modules[slot]) ++slot;
  return kFirstModule + slot * kModuleSpacing;
}

Module* load_module(Device& device, const km_image& image) {
  const u64 address = next_module_address(device), slot = (address - kFirstModule) / kModuleSpacing;
  if (address >= kArgumentsAddress || image.size > kModuleSpacing) return nullptr;
  if (slot == device.modules.size) device.modules.extend(1);
  Module* const module = device.modules[slot] =
      create<Module>({address, nullptr, image.size, image.text_begin, image.text_end,
                      image.sram_ecc && !device.architecture.is_rdna()});
  module->image = static_cast<u8*>(malloc(image.size + 1));
  module->decoded = static_cast<Inst**>(calloc(module->dwords() + 1, sizeof(Inst*)));
  bool sound = module->image && module->decoded;
  if (sound) memcpy(module->image, image.bytes, image.size);
  for (u32 i = 0; sound && i < image.segment_count; ++i) {
    const auto [offset, size, writable] = image.segments[i];
    if (!size) continue;
    sound = device.memory.is_free(address + offset, size);
    const km_access access = writable ? KM_READ_WRITE : KM_READ;
    if (sound)
      module->segments.add(device.memory.map(
          packed_region(address + offset, size, module->image + offset, KM_CODE, access, true)));
  }
  if (sound) return module;
  unload_module(device, module);
  return nullptr;
}

void unload_module(Device& device, Module* module) {
  device.modules[(module->address - kFirstModule) / kModuleSpacing] = nullptr;
  for (Buffer* segment : module->segments) device.memory.free(segment);
  for (Inst* block : module->blocks) free(block);
  module->segments.release();
  module->blocks.release();
  free(module->decoded);
  free(module->image);
  free(module);
}

static const char* decode_at(const Launch& launch, Inst& inst, u64 offset) {
  const Module& module = launch.module;
  return launch.architecture.instructions->decode(inst, launch.architecture, module.image + offset,
                                                  module.text_end - offset);
}

bool look_at(const Launch& launch, u64 offset, Inst& inst) {
  const Module& module = launch.module;
  if (offset < module.text_begin || offset >= module.text_end || decode_at(launch, inst, offset))
    return false;
  inst.offset = offset;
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

// Works out what the interpreter looks at before each step.
static void prepare(Inst& inst) {
  u32 vgprs = 0, agprs = 0;
  inst.each_operand([&](const Operand& operand) {
    if (operand.is_constant()) return;
    inst.watched |= watch_registers(operand);
    if (operand.reg >= kAgpr)
      agprs = max<u32>(agprs, operand.reg - kAgpr + operand.count);
    else if (operand.is_vector())
      vgprs = max<u32>(vgprs, operand.reg - kVgpr + operand.count);
  });
  inst.fills = watch_registers(inst.dst);
  inst.needs = vgprs | agprs << 16;
  inst.watched |= inst.floats;
  if (inst.unit != Unit::Scalar && inst.unit != Unit::ScalarMemory) inst.watched |= kWatchVectors;
  if (inst.has(kDual)) return;
  inst.computes = !inst.is_memory() && is_arithmetic(inst.opcode->name);
  inst.run = inst.meaning->run;
  inst.lanes = inst.meaning->lanes;
  if (inst.meaning->specialise) inst.meaning->specialise(inst);
}

static Inst* room_for_instruction(Launch& launch) {
  constexpr u32 kMaxDecoded = 1 << 21, kBlock = 64;
  Module& module = launch.module;
  if (module.decoded_count == kMaxDecoded)
    fault(launch, "host-memory", {}, "the code object runs more than %u different instructions", kMaxDecoded);
  if (module.decoded_count % kBlock == 0) {
    Inst* const block = static_cast<Inst*>(aligned_alloc(alignof(Inst), kBlock * sizeof(Inst)));
    if (!block) fault(launch, "host-memory", {}, "the host has no memory for the decoded code");
    module.blocks.add(block);
  }
  return module.blocks.end()[-1] + module.decoded_count++ % kBlock;
}

// Both operations read before either writes, so the second may need a copy of the first one's destination.
static void prepare_operations(Launch& launch, Inst& dual) {
  bool copies = false;
  for (int which = 0; which < 2; ++which) {
    Inst& one = *room_for_instruction(launch) = dual.operation(which);
    for (Operand& source : one.src) {
      if (!which || source.reg != dual.dst.reg) continue;
      source.reg = kSpare;
      copies = true;
    }
    prepare(one);
    dual.dual.operations[which] = &one;
  }
  dual.run = copies ? run_dual<true> : run_dual<false>;
}

[[gnu::noinline]] static Inst* decode_new(Launch& launch, u64 offset) {
  Inst* const inst = room_for_instruction(launch);
  if (look_at(launch, offset, *inst)) {
    prepare(*inst);
    if (inst->has(kDual)) prepare_operations(launch, *inst);
    find_hazard(launch, *inst);
    const km_purpose purpose = purpose_of(*inst);
    inst->decides = purpose == KM_BRANCH || purpose == KM_MASK;
  } else {
    *inst = {};
    inst->run = refuse;
    inst->offset = offset;
  }
  return inst;
}

const Inst* fetch(Wave& wave, u64 offset) {
  Launch& launch = *wave.launch;
  const Module& module = launch.module;
  if (offset < module.text_begin || offset >= module.text_end || offset % 4)
    fault(launch, "out-of-bounds", {.address = module.address + offset}, "execution leaves the code");
  Inst*& inst = module.decoded[(offset - module.text_begin) / 4];
  return inst ? inst : inst = decode_new(launch, offset);
}
