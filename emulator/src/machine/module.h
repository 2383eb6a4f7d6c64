// A loaded code object. Instructions are decoded when first reached.
#pragma once

#include <deque>
#include <unordered_map>

#include "isa/banks.h"
#include "machine/block.h"

struct Device;

// LLVM's AMDGPU usage guide describes this.
struct KernelDescriptor {
  u32 lds_size, scratch_size, kernarg_size, reserved0;
  i64 entry;
  u32 reserved1[5];
  u32 accumulation_offset : 6, : 26;

  u32 register_blocks : 6, : 6, float_mode : 8, : 1, dx10_clamp : 1, : 1, ieee : 1, : 2, fp16_overflow : 1,
      : 2, spans_two_units : 1, : 2;

  u32 has_scratch : 1, user_registers : 6, workgroup_ids : 3, workgroup_info : 1, : 21;

  u16 scratch_buffer : 1, packet : 1, queue : 1, arguments : 1, dispatch_id : 1, flat_scratch : 1;
  u16 scratch_bytes : 1, : 3, wave32 : 1, dynamic_stack : 1, : 4;
  u16 preloaded : 7, first_preloaded : 9;
  u32 reserved2;

  u32 wave_lanes(const Architecture& architecture) const {
    return architecture.has(kOnlyWave32) || (architecture.has(kRdna) && wave32) ? 32 : 64;
  }
  u32 registers(const Architecture& architecture) const {
    const u32 block = architecture.has(kRegisterBanks) ? 16 : architecture.has(kRdna) && !wave32 ? 4 : 8;
    return block * (register_blocks + 1);
  }
  u32 vgprs(const Architecture& architecture) const {
    return min<u32>(architecture.has(kRdna) ? 256 : 4 * (accumulation_offset + 1), registers(architecture));
  }
  // Those from kAgpr on.
  u32 agprs(const Architecture& architecture) const {
    if (architecture.has(kRegisterBanks)) return registers(architecture) - vgprs(architecture);
    return architecture.has(kRdna) ? 0 : min<u32>(registers(architecture) - vgprs(architecture), 256);
  }
};
static_assert(sizeof(KernelDescriptor) == 64);

struct km_module {
  u64 address = 0;
  std::vector<u8> image;
  u64 text_begin = 0, text_end = 0;
  bool sram_ecc = false;
  Banks banks;
  std::vector<char> formats;  // as in km_image
  std::vector<const Buffer*> segments;

  // What has been reached: by number, and by offset.
  std::deque<Inst> instructions;
  std::map<u64, const Inst*> instruction_at;
  std::deque<Block> blocks;
  std::unordered_map<u64, Block*> block_at;

  bool has_code_at(u64 offset) const { return offset >= text_begin && offset < text_end && offset % 4 == 0; }
};
using Module = km_module;

constexpr u64 kModuleSpacing = u64{1} << 29;
constexpr int kInstructionBits = 21;  // of an instruction's number

// Null if its segments overlap. It throws std::bad_alloc if the host has no memory.
Module* load_module(Device&, const km_image&);
void unload_module(Device&, Module&);
u64 next_module_address(const Device&);

// Decodes an instruction that need not have been reached. Returns false if there is none.
bool look_at(const Launch&, u64 offset, Inst&);
// The same, ready to run. One that cannot be decoded reports that when it runs.
Inst prepared_at(const Launch&, u64 offset);
// Numbers a prepared instruction and keeps it, unless the module has it already.
const Inst& keep_instruction(Launch&, const Inst&);
