#include "observe/signals.h"

u64 bits_swapped(const Access& access, int lane) {
  const u8* const place = access.buffer.data + access.at(lane);
  const u64 old = access.bytes == 8 ? peek<u64>(place) : peek<u32>(place);
  return old ^
         access.inst.meaning->atomic(old, access.value(access.data, lane), access.value(access.data2, lane));
}

void Signals::start_workgroup(const Workgroup& workgroup) {
  Stores& stores = stores_.take(workgroup);
  stores.last_buffer = nullptr;
  stores.to_several_buffers = false;
  for (int i = 0; i < workgroup.wave_count; ++i) stores.last_tickets[i] = 0;
}

void Signals::clean_up() {
  stores_.keep_first();
  if (!flags_.empty()) flags_ = decltype(flags_)();
}

// Calls `visit(lane, flag)` for each dword that the access touches, but not twice in a row.
template <bool Creates>
void Signals::each_flag(const Access& access, auto visit) {
  const bool every_lane = Creates && access.inst.has(kCompares);
  u64 last = ~u64{0}, line = ~u64{0};
  Flags* flags = nullptr;
  for (int lane : Each{access.lanes}) {
    const u64 address = access.buffer.address + access.at(lane);
    if (address == last && !every_lane) continue;
    last = address;
    for (u64 dword = address / 4; 4 * dword < address + access.bytes; ++dword) {
      if (dword / 16 != line) {
        const auto found = Creates ? flags_.try_emplace(dword / 16).first : flags_.find(dword / 16);
        flags = found == flags_.end() ? nullptr : &found->second;
        line = dword / 16;
      }
      if (flags) visit(lane, (*flags)[dword % 16]);
    }
  }
}

void Signals::read(const Access& access) {
  if (access.inst.has(kFloatAtomic) || flags_.empty()) return;
  each_flag<false>(access, [&](int, SignalId flag) { order_.read_signal(access, flag); });
}

// Most stores and updates are no signal, and recording them all would cost as much as the data.
bool Signals::is_signal(const Access& access, Scope scope) const {
  const Wave& wave = access.wave;
  const Architecture& architecture = wave.launch->architecture;
  if (access.inst.has(kFloatAtomic)) return false;
  if (scope == Scope::None && (architecture.has(kScopedStores) || access.bytes > 8)) return false;
  if (__builtin_popcountll(access.lanes) <= 4 || access.footprint.least == access.footprint.most) return true;
  const Stores& stores = stores_[*wave.workgroup];
  if (scope != Scope::None)
    return access.inst.has(kSwaps | kCompares) || stores.last_buffer || order_.clock_of(wave).observed;
  const Counter counter = architecture.store_counter();
  const u64 issued = wave.scoreboard.issued(counter);
  const bool follows_store = stores.last_tickets[wave.index] == issued;
  return stores.last_buffer && wave.scoreboard.arrived(counter) == issued &&
         (follows_store || stores.to_several_buffers || stores.last_buffer != &access.buffer);
}

void Signals::write(const Access& access, Scope scope) {
  const Wave& wave = access.wave;
  if (is_signal(access, scope)) {
    const bool carries_on = access.touch() == Touch::Update || access.bytes < 4;
    SignalId carried = 0, sent = 0;
    each_flag<true>(access, [&](int lane, SignalId& flag) {
      if (access.inst.has(kCompares) && !bits_swapped(access, lane)) return;
      if (sent && flag == sent) return;
      if (!sent || (carries_on && flag != carried))
        sent = order_.send_signal(wave, carried = carries_on ? flag : 0);
      flag = sent;
    });
    if (order_.is_full())
      warn(*wave.launch, "order-unknown", {},
           "the launch has signalled too often, so races go unseen from here on");
  }
  if (access.touch() != Touch::Write) return;
  Stores& stores = stores_[*wave.workgroup];
  stores.to_several_buffers |= stores.last_buffer && stores.last_buffer != &access.buffer;
  stores.last_buffer = &access.buffer;
  stores.last_tickets[wave.index] = wave.scoreboard.issued(counter_of(wave, access.inst)) + 1;
}
