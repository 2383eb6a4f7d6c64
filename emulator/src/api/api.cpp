// The C interface, apart from copies.
#include "api/kernelmatrix.h"
#include "isa/opcodes.h"
#include "machine/launch.h"
#include "observe/profile.h"

const km_report* km_report_at(const km_device* device, uint32_t index) {
  return index < device->reports.size ? &device->reports[index] : nullptr;
}

km_device* km_open(const char* target) {
  const Architecture* const architecture = find_architecture(target);
  return architecture ? create<Device>({*architecture}) : nullptr;
}

void km_close(km_device* device) {
  for (Module* module : device->modules)
    if (module) unload_module(*device, module);
  release_workgroups(*device, 0);
  release_observers(device->observers);
  device->order.release();
  device->memory.release();
  device->modules.release();
  device->reports.release();
  device->held_back.release();
  device->workgroups.release();
  device->parked.release();
  device->free_slots.release();
  device->arguments.release();
  device->counted.release();
  device->steps.release();
  free(device);
}

void km_describe(const km_device* device, km_card* card) {
  const Architecture& architecture = device->architecture;
  *card = {.memory_bytes = u64{architecture.memory_gib} << 30,
           .major = architecture.version[0],
           .minor = architecture.version[1],
           .stepping = architecture.version[2],
           .wave_lanes = architecture.wave_lanes,
           .dies = architecture.dies,
           .compute_units = architecture.compute_units,
           .threads_per_unit = architecture.simds * architecture.waves_per_simd * architecture.wave_lanes,
           .registers_per_thread = architecture.registers_per_simd,
           .lds_bytes = architecture.lds_bytes,
           .l2_bytes = architecture.l2_bytes};
}

uint64_t km_module_address(const km_device* device) { return next_module_address(*device); }
km_module* km_load(km_device* device, const km_image* image) { return load_module(*device, *image); }
void km_unload(km_device* device, km_module* module) { unload_module(*device, module); }

int64_t km_next_executed(const km_module* module, uint64_t offset) {
  for (u64 at = max(offset, module->text_begin); at < module->text_end; at += 4)
    if (const Inst* inst = module->decoded[(at - module->text_begin) / 4]) return inst->offset;
  return -1;
}

uint32_t km_occupancy(const km_device* device, const km_kernel* kernel, uint32_t threads,
                      uint64_t dynamic_lds) {
  return occupancy(device->architecture, peek<KernelDescriptor>(kernel->module->image + kernel->descriptor),
                   threads, dynamic_lds);
}

km_status km_check_launch(km_device* device, const km_kernel* kernel, const km_launch* request) {
  device->reports.size = 0;
  Launch launch(*device, *kernel, *request);
  return check_shape(launch, *kernel);
}

km_status km_run(km_device* device, const km_kernel* kernel, const km_launch* launch) {
  device->reports.size = 0;
  const km_status status = run_launch(*device, *kernel, *launch);
  finish_counting(*device);
  return status;
}

uint64_t km_clock(const km_device* device) { return device->clock; }

const km_profile* km_take_profile(km_device* device) {
  device->profile.steps = device->steps.items;
  device->profile.step_count = device->steps.size;
  device->steps.size = 0;
  return &device->profile;
}

static Architecture with_waves(const km_device* device, u32 wave_lanes) {
  return device->architecture.with_waves_of(wave_lanes == 64 ? 64 : device->architecture.wave_lanes);
}

uint64_t km_outline(const km_device* device, const uint8_t* code, uint64_t size, uint64_t offset,
                    uint32_t wave_lanes, km_outline_entry* entries) {
  return outline(with_waves(device, wave_lanes), code, size, offset, entries);
}

int km_disassemble(const km_device* device, const uint8_t* code, uint64_t available, uint32_t wave_lanes,
                   char* text, int capacity) {
  const Architecture architecture = with_waves(device, wave_lanes);
  Inst inst;
  if (!architecture.instructions->decode(inst, architecture, code, available)) {
    architecture.instructions->print(inst, architecture, code, text, capacity);
    return inst.size;
  }
  if (inst.size % 4) {
    snprintf(text, capacity, ".byte 0x%02x", *code);
    return 1;
  }
  for (int at = 0, used = 0; at < inst.size && used < capacity; at += 4)
    used += snprintf(text + used, capacity - used, at ? ", 0x%08x" : ".long 0x%08x", peek<u32>(code + at));
  return inst.size;
}

bool km_opcode_at(const km_device* device, uint32_t index, km_opcode* found) {
  const Opcode* const opcode = opcode_at(device->architecture, index);
  if (opcode) *found = {kEncodingNames[opcode->encoding], opcode->name, opcode->number};
  return opcode;
}
