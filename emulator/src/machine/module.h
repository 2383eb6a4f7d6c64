// A loaded code object. Instructions are decoded when first reached.
#pragma once

#include "isa/architecture.h"
#include "machine/memory.h"

struct Launch;

// LLVM's AMDGPU usage guide describes this.
struct KernelDescriptor {
  u32 lds_size, scratch_size, kernarg_size, reserved0;
  i64 entry;
  u32 reserved1[5];
  u32 accumulation_offset : 6, : 26;

  u32 register_blocks : 6, : 6, float_mode : 8, : 1, dx10_clamp : 1, : 1, ieee : 1, : 2, fp16_overflow : 1,
      : 2, spans_two_units : 1, : 2;

  u32 has_scratch : 1, user_registers : 5, : 1, workgroup_ids : 3, workgroup_info : 1, : 21;

  u16 scratch_buffer : 1, packet : 1, queue : 1, arguments : 1, dispatch_id : 1, flat_scratch : 1;
  u16 scratch_bytes : 1, : 3, wave32 : 1, dynamic_stack : 1, : 4;
  u16 preloaded : 7, first_preloaded : 9;
  u32 reserved2;

  u32 wave_lanes(const Architecture& architecture) const {
    return architecture.is_rdna() && wave32 ? 32 : 64;
  }
  u32 registers(const Architecture& architecture) const {
    return (architecture.is_rdna() && !wave32 ? 4 : 8) * (register_blocks + 1);
  }
  u32 vgprs(const Architecture& architecture) const {
    return min<u32>(architecture.is_rdna() ? 256 : 4 * (accumulation_offset + 1), registers(architecture));
  }
  u32 agprs(const Architecture& architecture) const {
    return architecture.is_rdna() ? 0 : min<u32>(registers(architecture) - vgprs(architecture), 256);
  }
};
static_assert(sizeof(KernelDescriptor) == 64);

struct km_module {
  u64 address = 0;
  u8* image = nullptr;
  u64 size = 0, text_begin = 0, text_end = 0;
  bool sram_ecc = false;
  List<Buffer*> segments = {};
  Inst** decoded = nullptr;  // by dword of the text
  List<Inst*> blocks = {};   // that the instructions lie in, in the order they were reached
  u32 decoded_count = 0;

  u64 dwords() const { return divide_up(text_end - text_begin, 4); }
};
using Module = km_module;

constexpr u64 kModuleSpacing = u64{1} << 29;

Module* load_module(km_device&, const km_image&);
void unload_module(km_device&, Module*);
u64 next_module_address(const km_device&);

// The instruction at an offset in the module of the wave's kernel.
const Inst* fetch(Wave&, u64 offset);
// Decodes an instruction that need not have been reached. Returns false if there is none.
bool look_at(const Launch&, u64 offset, Inst&);
