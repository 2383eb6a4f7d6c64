// The `global-race`, `output-race` and `missing-fence` sanitizers, and the `same-value` warning: which
// accesses are signals, and which are checked. The fences are those of the memory model in LLVM's AMDGPU
// usage guide.
#include "observe/line_check.h"
#include "observe/roles.h"
#include "observe/waits.h"

namespace {

Scope scope_of(const Access& access, Role role) {
  const MemoryFields& fields = access.inst.memory;
  if (access.touch() == Touch::Update || fields.device_wide) return Scope::Device;
  return fields.coherent || role == Role::Poll ? Scope::Workgroup : Scope::None;
}

// Of a store to an output: a hash of where the workgroup's first store by this instruction went. Workgroups
// that store to a common place have the same, and those that divide the output among them have not.
u16 share_of(const Access& access) {
  if (access.buffer.access != KM_WRITE || !access.data) return 0;
  const Inst& inst = access.inst;
  const u64 writer = access.wave.launch->device.launches << 32 | access.wave.workgroup->number;
  if (inst.writer != writer) {
    Hash hash;
    hash.add_word(access.at(lowest(access.lanes)));
    inst.share = hash.value;
    inst.writer = writer;
  }
  return inst.share;
}

// Calls `visit(lane, address)` for each dword that the access touches, but not twice in a row.
void each_flag(const Access& access, auto visit) {
  u64 last = ~u64{0};
  for (int lane : Each{access.lanes}) {
    const u64 address = access.buffer.address + access.at(lane);
    if (address == last && !access.inst.has(kCompares)) continue;
    last = address;
    for (u64 dword = address & ~u64{3}; dword < address + access.bytes; dword += 4) visit(lane, dword);
  }
}

class GlobalRaces : public Observer {
  u32 spaces(const Launch&) const override { return 1 << kGlobalSpace; }

  void start_launch(Launch& launch) override {
    launch.device.order.start_launch();
    uses_.size = unused_ = 0;
    uses_.add({});
  }

  void start_workgroup(Workgroup& workgroup) override {
    workgroup.waves[0]->launch->device.order.start_workgroup(workgroup);
    workgroup.written = nullptr;
    workgroup.wrote_several = false;
  }

  void pass_barrier(Workgroup& workgroup) override {
    workgroup.waves[0]->launch->device.order.pass_barrier(workgroup);
  }
  void end_workgroup(Workgroup& workgroup) override {
    workgroup.waves[0]->launch->device.order.end_workgroup(workgroup);
  }

  // Most stores and updates are no signal, and recording them all would cost as much as the data.
  static bool may_signal(const Access& access, Scope scope) {
    const Wave& wave = access.wave;
    const Workgroup& workgroup = *wave.workgroup;
    if (!access.data || access.inst.has(kFloatAtomic)) return false;
    const bool few = __builtin_popcountll(access.lanes) <= 4 || !nonzero(access.offsets - access.offsets[0]);
    if (scope != Scope::None)
      return few || workgroup.written || wave.order_clock.observed || access.inst.has(kSwaps | kCompares);
    if (wave.launch->architecture.scoped_stores || access.bytes > 8) return false;
    const Counter counter = wave.launch->architecture.store_counter;
    const bool wrote_elsewhere =
        workgroup.wrote_several || (workgroup.written && workgroup.written != &access.buffer);
    // A wait with nothing but a store to wait for can only be a release.
    const bool follows_store = wave.order_clock.last_store == wave.issued[counter] && workgroup.written;
    return few || ((wrote_elsewhere || follows_store) && wave.is_drained(counter));
  }

  void access(const Access& access) override {
    if (access.buffer.access != KM_READ) watch(access);
  }

  [[gnu::noinline]] void watch(const Access& access) {
    Wave& wave = access.wave;
    Workgroup& workgroup = *wave.workgroup;
    Order& order = wave.launch->device.order;
    const Inst& inst = access.inst;
    const Touch touch = access.touch();
    const Role role = touch == Touch::Read ? role_of(*wave.launch, inst) : Role::Plain;
    if (role == Role::Guess && !inst.memory.coherent) return;
    const Scope scope = scope_of(access, role);
    if (writes_arrived(wave)) wave.order_clock.arrived = workgroup.clock;
    ++workgroup.clock;

    if (scope != Scope::None && access.result && !inst.has(kFloatAtomic))
      each_flag(access, [&](int, u64 place) { order.observe(wave, place); });
    // Some releases of the device library invalidate the cache before a grid barrier, and not after it. Its
    // caller is not to blame, so that barrier counts as an acquire.
    if (access.buffer.tag == KM_RUNTIME) wave.order_clock.acquired = wave.order_clock.observed;
    // The device library hands the runtime's memory and the heap from wave to wave in ways of its own.
    if (access.buffer.tag != KM_RUNTIME && access.buffer.tag != KM_HEAP) check(access, scope);
    if (may_signal(access, scope)) {
      each_flag(access, [&](int lane, u64 place) {
        if (!inst.has(kCompares) || LineCheck::changes_of(access, lane))
          order.signal(wave, place, touch == Touch::Update || access.bytes < 4);
      });
      if (order.is_full())
        warn(*wave.launch, "order-unknown", {},
             "the launch has signalled too often, so races go unseen from here on");
    }
    if (touch == Touch::Write) {
      workgroup.wrote_several |= workgroup.written && workgroup.written != &access.buffer;
      workgroup.written = &access.buffer;
      wave.order_clock.last_store = wave.issued[counter_of(wave, inst)] + 1;
    }
  }

  void check(const Access& access, Scope scope) {
    const Wave& wave = access.wave;
    if (!access.buffer.lines) add_lines(*wave.launch, access.buffer);
    const Use use = {0,
                     wave.workgroup->clock,
                     share_of(access),
                     u32(wave.workgroup->number),
                     access.inst.offset,
                     0,
                     u8(wave.index),
                     access.touch(),
                     scope,
                     access.inst.has(kSwaps | kCompares),
                     false};
    LineCheck check{access, uses_, unused_, use};
    access.inst.has(kCompares) ? check.run_compare_and_swap() : check.run();
  }

  // A large table takes memory only where it is touched.
  static u64 table_size(const Buffer& buffer) { return (buffer.size / kLine + 1) * sizeof(u32); }
  static bool is_mapped(const Buffer& buffer) { return table_size(buffer) > 64 << 10; }

  void add_lines(Launch& launch, Buffer& buffer) {
    const u64 size = table_size(buffer);
    buffer.lines = static_cast<u32*>(is_mapped(buffer) ? map_pages(size) : calloc(size, 1));
    if (!buffer.lines) out_of_host_memory(launch);
    touched_.add(&buffer);
  }

  void clean_up(Launch&) override {
    while (touched_.size) {
      Buffer& buffer = *touched_.pop();
      is_mapped(buffer) ? unmap_pages(buffer.lines, table_size(buffer)) : free(buffer.lines);
      buffer.lines = nullptr;
    }
    if (uses_.capacity > 1 << 18) uses_.release();
  }

  void release() override {
    uses_.release();
    touched_.release();
  }

  List<Use> uses_;  // the first stands for none
  u32 unused_ = 0;
  List<Buffer*> touched_;
};

}  // namespace

Observer* new_global_races() { return create<GlobalRaces>(); }
