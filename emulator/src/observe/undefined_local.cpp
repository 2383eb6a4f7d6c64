// The undefined bits of LDS and scratch. Each byte has a byte in a mirror.
#include "observe/undefined_memory.h"

namespace {

bool mirror_has_bits(const Access& access, const u8* mirror) {
  const u32* const offsets = lanes_of(access.footprint.offsets);
  return by_size(access.bytes, [&]<int Bytes>() {
    // Twelve bytes are seen as two overlapping halves, like the rest.
    using Half = Unsigned<Bytes == 12 ? 8 : min(Bytes, 8)>;
    Half any = 0;
#pragma clang loop unroll_count(8) vectorize(disable)
    for (int lane = 0; lane < (access.wave.width & -32); ++lane)
      any |= peek<Half>(mirror + offsets[lane]) | peek<Half>(mirror + offsets[lane] + Bytes - sizeof(Half));
    return any != 0;
  });
}

void clear_mirror(const Access& access, u8* mirror) {
  if (access.footprint.dense) return void(memset(mirror + access.begin, 0, access.end - access.begin));
  const u32* const offsets = lanes_of(access.footprint.offsets);
  by_size(access.bytes, [&]<int Bytes>() {
#pragma clang loop unroll_count(8) vectorize(disable)
    for (int lane = 0; lane < (access.wave.width & -32); ++lane) memset(mirror + offsets[lane], 0, Bytes);
  });
}

[[gnu::noinline]] void load_from_mirror(const Access& access, const u8* mirror) {
  Row undefined[4];
  access.read(undefined, mirror);
  give_undefined_bits(access, undefined, access.lanes);
}

[[gnu::noinline]] void store_in_mirror(const Access& access, u8* mirror) {
  Row undefined[4];
  for (int row = 0; row < access.rows(); ++row) {
    const int reg = access.data + row;
    access.wave.undefined.read(reg, undefined[row]);
    if (!access.wave.undefined.origin(reg).inactive) continue;
    // Memory keeps no origins, so a value from an inactive lane is followed no further.
    const u64 lanes = nonzero(undefined[row]) & access.lanes;
    if (lanes && access.space == kLdsSpace)
      undefined_use(access.wave, reg, "the stored value", {lowest(lanes)});
    undefined[row] = 0;
  }
  access.write(mirror, undefined);
}

[[gnu::noinline]] void update_mirror(const Access& access, u8* mirror) {
  for (int lane : Each{access.lanes}) {
    u8* const place = mirror + access.at(lane);
    const bool old = access.bytes == 8 ? peek<u64>(place) : peek<u32>(place);
    const bool tainted = lane_sends_undefined(access, lane) || (old && !access.inst.has(kSwaps));
    memset(place, tainted ? 255 : 0, access.bytes);
    return_old_value(access, lane, old);
  }
}

// Most of LDS is soon defined and stays so. The mirror is then not looked at.
class LdsMirror {
 public:
  void reset(u64 size) {
    bits_.assign(round_up(size, kLineBytes), 0);
    memset(bits_.data(), 255, size);
    defined_.assign(bits_.size() / kLineBytes / 64 + 1, 0);
  }

  u8* data() { return bits_.data(); }

  // Whether every line from the access's first byte to its last is defined. Only with `look` are those that
  // are not known to be so looked at.
  bool is_defined(const Access& access, bool look) {
    bool defined = true;
    each_word_of_lines(access, [&](u64 word, u64 lines) {
      if (const u64 unknown = lines & ~defined_[word]; unknown && defined)
        defined = look && learn(word, unknown);
    });
    return defined;
  }

  void forget(const Access& access) {
    each_word_of_lines(access, [&](u64 word, u64 lines) { defined_[word] &= ~lines; });
  }

 private:
  static constexpr u64 kLineBytes = 64;

  static void each_word_of_lines(const Access& access, auto visit) {
    const u64 first = access.begin / kLineBytes;
    each_word(first, (access.end - 1) / kLineBytes + 1 - first, visit);
  }

  [[gnu::noinline]] bool learn(u64 word, u64 lines) {
    for (int line : Each{lines}) {
      if (__builtin_reduce_or(peek<Vector<u64, 8>>(&bits_[(64 * word + line) * kLineBytes]))) return false;
      defined_[word] |= u64{1} << line;
    }
    return true;
  }

  std::vector<u8> bits_;
  std::vector<u64> defined_;  // a bit for each line that is known to be
};

// Like the scratch itself, it is filled only as far as it has been used.
class ScratchMirror {
 public:
  void reset() { filled_ = 0; }

  u8* data(const Wave& wave) {
    const u64 size = wave.scratch.size;
    if (filled_ == wave.scratch_poisoned) return bits_.data();
    if (size * wave.width > bits_.size()) bits_ = Zeros<u8>(size * wave.width);
    for (int lane = 0; lane < wave.width; ++lane)
      memset(&bits_[lane * size + filled_], 255, wave.scratch_poisoned - filled_);
    filled_ = wave.scratch_poisoned;
    return bits_.data();
  }

 private:
  Zeros<u8> bits_;
  u32 filled_;  // for each lane
};

class UndefinedLocal : public Observer {
  struct Mirrors {
    LdsMirror lds;
    ScratchMirror scratch[kMaxWaves];
  };

  u32 interests(const Launch& launch) const override {
    constexpr u32 kAll =
        1 << kLdsAccesses | 1 << kScratchAccesses | 1 << kLaunchEvents | 1 << kWorkgroupEvents;
    return launch.has(KM_SANITIZE) && (launch.lds_size || launch.scratch_size) ? kAll : 0;
  }

  void clean_up(Launch&) override { mirrors_.keep_first(); }

  void start_workgroup(Workgroup& workgroup) override {
    Mirrors& mirrors = mirrors_.take(workgroup);
    if (workgroup.lds.size) mirrors.lds.reset(workgroup.lds.size);
    for (int i = 0; i < workgroup.wave_count; ++i) mirrors.scratch[i].reset();
  }

  void access(const Access& access) override {
    Mirrors& mirrors = mirrors_[*access.wave.workgroup];
    const bool in_lds = access.space == kLdsSpace;
    u8* const mirror = in_lds ? mirrors.lds.data() : mirrors.scratch[access.wave.index].data(access.wave);
    const Touch touch = access.touch();
    const bool is_defined = in_lds && mirrors.lds.is_defined(access, touch != Touch::Write);
    if (touch == Touch::Read)
      return is_defined || !mirror_has_bits(access, mirror) ? define_result(access)
                                                            : load_from_mirror(access, mirror);
    if (in_lds) check_branches(access);
    const bool sends = sends_undefined(access);
    if (sends && in_lds) mirrors.lds.forget(access);
    if (touch == Touch::Update && (sends || (!is_defined && mirror_has_bits(access, mirror))))
      update_mirror(access, mirror);
    else if (touch == Touch::Update)
      define_result(access);
    else if (sends)
      store_in_mirror(access, mirror);
    else if (!is_defined)
      clear_mirror(access, mirror);
  }

  PerWorkgroup<Mirrors> mirrors_;
};

}  // namespace

std::unique_ptr<Observer> new_undefined_local() { return std::make_unique<UndefinedLocal>(); }
