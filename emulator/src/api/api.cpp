// The C interface, apart from copies.
#include "api/device.h"
#include "isa/opcodes.h"
#include "isa/outline.h"

const km_report* km_report_at(const km_device* device, uint32_t index) {
  return index < device->reports.size() ? &device->reports[index] : nullptr;
}

km_device* km_open(const km_card* card) {
  const InstructionSet* const set = find_instruction_set(card->instruction_set);
  if (!set) return nullptr;
  auto commons = std::make_unique<Commons>();
  km_device* const device = new km_device({*set, *card}, *commons);
  device->owned_commons = std::move(commons);
  return device;
}

km_device* km_open_queue(km_device* device) try {
  Commons& commons = device->commons;
  return commons.further_queues.emplace_back(new km_device(device->architecture, commons)).get();
} catch (const std::bad_alloc&) {
  return nullptr;
}

void km_close(km_device* device) { delete device; }

uint64_t km_module_address(const km_device* device) { return next_module_address(*device); }

km_module* km_load(km_device* device, const km_image* image) try {
  return load_module(*device, *image);
} catch (const std::bad_alloc&) {
  return nullptr;
}

void km_unload(km_device* device, km_module* module) { unload_module(*device, *module); }

int64_t km_next_executed(const km_module* module, uint64_t offset) {
  const auto found = module->instruction_at.lower_bound(offset);
  return found == module->instruction_at.end() ? -1 : i64(found->first);
}

uint32_t km_occupancy(const km_device* device, const km_kernel* kernel, uint32_t threads,
                      uint64_t dynamic_lds) {
  return occupancy_by_hip(device->architecture,
                          peek<KernelDescriptor>(kernel->module->image.data() + kernel->descriptor), threads,
                          dynamic_lds);
}

km_status km_check_launch(km_device* device, const km_kernel* kernel, const km_launch* request) {
  return with_reports(*device, [&] {
    Launch launch(*device, *kernel, *request);
    return check_shape(launch);
  });
}

km_status km_run(km_device* device, const km_kernel* kernel, const km_launch* launch) {
  return with_reports(*device, [&] { return run_launch(*device, *kernel, *launch); });
}

km_status km_resume(km_device* device, uint64_t nanoseconds, bool gives_up) {
  std::vector<km_report> so_far = std::move(device->reports);
  return with_reports(*device, [&] {
    device->reports = std::move(so_far);
    return resume_launch(*device, nanoseconds, gives_up);
  });
}

uint64_t km_clock(const km_device* device) { return device->board.clock; }
uint64_t km_slept(const km_device* device) { return device->board.slept; }

const km_profile* km_take_profile(km_device* device) { return &device->profile->take(); }

static Architecture with_waves(const km_device* device, u32 wave_lanes) {
  return device->architecture.with_waves_of(
      wave_lanes == 64 && !device->architecture.has(kOnlyWave32) ? 64 : device->architecture.card.wave_lanes);
}

uint64_t km_outline(const km_device* device, const uint8_t* code, uint64_t size, uint64_t offset,
                    uint32_t wave_lanes, km_outline_entry* entries) {
  return outline(with_waves(device, wave_lanes), code, size, offset, entries);
}

int km_disassemble(const km_device* device, const uint8_t* code, uint64_t available, uint32_t wave_lanes,
                   char* text, int capacity) {
  const Architecture architecture = with_waves(device, wave_lanes);
  Inst inst;
  if (!architecture.encodings->decode(inst, architecture, code, available)) {
    architecture.encodings->print(inst, architecture, code, text, capacity);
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
