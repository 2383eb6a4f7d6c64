#include "observe/launch_log.h"

[[gnu::noinline]] void LaunchLog::open(const Buffer& buffer, Log& log) {
  touched_.push_back(&buffer);
  log.accesses = std::make_unique<AccessLog>();
  streams_.will_touch(buffer);
}

[[gnu::always_inline]] void LaunchLog::append(Log& log, const Access& access, Stamp stamp, Use use,
                                              bool is_for_host) {
  Recent& recent = recent_[(access.inst.number + 61 * access.wave.index) % recent_.size()];
  if (recent.round != round_) recent = {round_, {}};
  bytes_ += log.accesses->add(access, stamp, use, is_for_host, recent.cursor);
}

[[gnu::always_inline]] bool LaunchLog::defer(const Access& access, Stamp stamp) {
  Log& log = log_of(access.buffer);
  if (log.settled_in == launch_ || bytes_ > kMostBytes) return false;
  append(log, access, stamp, Use::Read, false);
  return true;
}

[[gnu::always_inline]] void LaunchLog::add(const Access& access, Use use, bool is_for_host) {
  if (bytes_ > kMostBytes) [[unlikely]] {
    if (!streams_.must_remember(access.buffer)) return;
    hand_over();
  }
  append(log_of(access.buffer), access, Stamp::of(is_for_host, access.inst.number, access.wave.index), use,
         is_for_host);
}

[[gnu::noinline]] void LaunchLog::replay(const Buffer& buffer, Log& log) {
  log.settled_in = launch_;
  for (const AccessLog::Entry* read = log.accesses->latest(); read; read = read->earlier) {
    const GlobalShadow::Table table = shadow_.table_of(buffer);
    Record record = {0, nullptr, {read->stamp}, 0, 0, Manner::of(Touch::Read, Scope::None, false), false};
    AccessLog::each_line(*read, [&](u32 workgroup, u64 line, u64 bytes) {
      record.workgroup = workgroup;
      shadow_.add_read(shadow_.first_of(table, line), record, bytes);
    });
  }
}

[[gnu::noinline]] void LaunchLog::hand_over() {
  for (const Buffer* buffer : touched_) settle(*buffer);
  close_all();
}

void LaunchLog::end_launch() {
  ++launch_;
  close_all();
}

// What a launch has polled may order the rest of its accesses, so all signals are read first.
void LaunchLog::close_all() {
  ++round_;
  bytes_ = 0;
  for (const Buffer* buffer : touched_)
    if (logs_[*buffer].accesses) streams_.read_signals(*buffer, *logs_[*buffer].accesses);
  for (const Buffer* buffer : touched_)
    if (const auto accesses = std::move(logs_[*buffer].accesses)) streams_.add(*buffer, std::move(*accesses));
  touched_.clear();
}
