#include "observe/lds_in_flight.h"

void LdsInFlight::pass_barrier(const Workgroup& workgroup, const LdsShadow& shadow) {
  for (const auto& wave : workgroup) {
    if (wave->state == State::Ended)
      at_signal_[wave->index] = {~u64{0}, ~u64{0}};
    else if (wave->split_barrier == SplitBarrier::None)
      signal_barrier(*wave);
  }
  std::erase_if(accesses_, [&](Unfinished& earlier) {
    earlier.after_signal = false;
    return earlier.access.ticket <= at_signal_[earlier.access.stamp.wave()].arrived;
  });
  for (const auto& wave : workgroup) {
    const auto [issued, arrived] = at_signal_[wave->index];
    if (arrived >= counter_now(*wave).issued) continue;
    for (const LoggedAccess& access : shadow.log_of(wave->index))
      if (access.ticket > arrived) accesses_.push_back({access, access.ticket > issued});
  }
}

void LdsInFlight::signal_named_barrier(const Wave& wave, const LdsShadow& shadow) {
  std::erase_if(accesses_, [&](const Unfinished& earlier) {
    return int(earlier.access.stamp.wave()) == wave.index && !earlier.after_signal;
  });
  for (const LoggedAccess& access : shadow.log_of(wave.index))
    if (access.ticket > counter_now(wave).arrived) accesses_.push_back({access, false});
}

[[gnu::noinline]] void LdsInFlight::check_each(const Access& access, const LdsShadow& shadow,
                                               HappensBefore& order) const {
  Launch& launch = *access.wave.launch;
  for (const auto& [earlier, after_signal] : accesses_) {
    const int other = earlier.stamp.wave();
    if (other == access.wave.index || (earlier.touch == access.touch() && earlier.touch != Touch::Write))
      continue;
    if (!after_signal && has_warned(launch)) continue;
    const u64 lanes = access.footprint.lanes_in_common(earlier.footprint);
    if (!lanes) continue;
    const Epoch epoch = {shadow.time_of(earlier.stamp), u32(access.wave.workgroup->number), u32(other)};
    if (after_signal && order.precedes(epoch, access.wave)) continue;  // by way of a named barrier
    const Where where = {lowest(lanes), kLdsAperture + access.at(lowest(lanes)),
                         launch.module.instructions[earlier.stamp.instruction()].offset};
    if (after_signal)
      return report(launch, "lds-race", where,
                    "wave %d touched this byte of LDS after it had signalled the barrier", other);
    warn(launch, "lds-in-flight", where,
         "wave %d came to the barrier without waiting for its access to this byte of LDS; %s must come first",
         other, Name(launch.architecture.cures->waits[kLdsCounter], 0).text);
  }
}
