// Moving data between a wave's registers and a buffer, under the memory sanitizers.
#pragma once

#include "machine.h"

// The part of an instruction that moves `bytes` for each lane, to `result` or from `data`.
struct Transfer {
  Wave& wave;
  const Inst& inst;
  int bytes;
  int result, data, data2 = 0;  // first registers; 0 if unused
  int lds_dword = 0;            // where in each lane's slot a load to LDS starts

  Transfer(Wave& wave, const Inst& inst);

  // `offsets` are into the buffer and within it.
  void run(Buffer&, const u64* offsets, u64 lanes) const;

  // These check the bounds first.
  void global(const u64* addresses, u64 lanes) const;
  void lds(const u64* offsets, u64 lanes) const;
  void scratch(const u64* offsets, u64 lanes) const;
};

// The buffer that holds the byte at `address`; a fault if there is none.
Buffer& find_buffer(Wave&, u64 address, int bytes, int lane);
[[noreturn, gnu::cold]] void out_of_bounds(Wave&, u64 address, int bytes, int lane);

void claim_output(Wave&, Buffer&, const u64* offsets, u64 lanes, int bytes);
bool is_written(const Buffer&, u64 offset);
void check_outputs_written(Machine&);

enum class Touch { Read, Write, Update };

// Checks an LDS access against other waves'. `stored` is what each lane of a write puts there.
void check_lds_races(Wave&, Touch, const u64* offsets, u64 lanes, int bytes,
                     const u8 (*stored)[16] = nullptr);

// Notes that the current instruction's data is in LDS only once the wave has waited for it.
void expect_in_lds(Wave&, const u64* offsets, u64 lanes, int bytes);

// The read-modify-write operations that LDS and global memory share.
enum Update { kSwap, kAdd, kSub, kSmin, kUmin, kSmax, kUmax, kAnd, kOr, kXor, kInc, kDec, kUpdates };
AtomicKernel integer_update(Update, bool wide);
u64 add_f32_update(u64 old, u64 data, u64);
u64 add_f64_update(u64 old, u64 data, u64);
u64 add_f16x2_update(u64 old, u64 data, u64);
u64 add_bf16x2_update(u64 old, u64 data, u64);
AtomicKernel extreme_update(bool larger, bool wide);
