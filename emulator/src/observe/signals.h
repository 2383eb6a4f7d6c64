// Which accesses to global memory are atomic, and which of those are signals. races.h numbers the rules.
#pragma once

#include "observe/happens_before.h"
#include "observe/roles.h"

// Among whom an access is atomic.
enum class Scope : u8 { None, Workgroup, Device };

inline Scope scope_of(const Access& access, Role role) {
  const MemoryFields& fields = access.inst.memory;
  if (access.touch() == Touch::Update || fields.device_wide) return Scope::Device;
  return fields.coherent || role.kind == Role::Poll ? Scope::Workgroup : Scope::None;
}

// The bits that a lane's compare-and-swap flips.
u64 bits_swapped(const Access&, int lane);

class Signals {
 public:
  explicit Signals(HappensBefore& order) : order_(order) {}

  void start_workgroup(const Workgroup&);
  void clean_up();

  // Of an atomic access that returns a value.
  void read(const Access&);
  // Of any store or update.
  void write(const Access&, Scope);

 private:
  // What a workgroup has stored so far.
  struct Stores {
    const Buffer* last_buffer;
    bool to_several_buffers;
    u64 last_tickets[kMaxWaves];
  };
  // The last signal at each dword of 64 bytes.
  using Flags = std::array<SignalId, 16>;

  bool is_signal(const Access&, Scope) const;
  template <bool Creates>
  void each_flag(const Access&, auto visit);

  HappensBefore& order_;
  PerWorkgroup<Stores> stores_;
  std::unordered_map<u64, Flags> flags_;  // by address / 64
};
