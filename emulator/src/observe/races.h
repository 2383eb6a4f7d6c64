// The race detector: `global-race`, `output-race`, `lds-race` and `missing-fence`.
//
// The algorithm. Two accesses race if they share a byte, one of them writes, they are not both atomic, and
// neither happens before the other. The unit is the wave: its lanes are never compared with each other.
//
// - Each workgroup has a clock, which counts its accesses. An epoch is a time on that clock, and the wave.
// - A wave's own accesses are in order, and a barrier orders those of a workgroup. Beyond that, a wave
//   happens after another's access only if it has read a signal that came after that access.
// - A vector clock with an entry for each wave of a grid would be too large to copy. So each signal holds its
//   own epoch, and points to the signals that its wave had read. A wave's vector clock is the part of that
//   graph that it can reach, and is searched only when an access meets another's (happens_before.h).
// - Shadow memory holds, for each byte, the accesses that a later one could still race with: the last write,
//   and every read and atomic since (global_shadow.h, lds_shadow.h). Each new access is compared with those.
//   Accesses that cannot race with any so far wait in a log, and mostly never reach the shadow
//   (launch_log.h).
// - Order is not enough between caches. A write that another workgroup sees needs a release before the signal
//   and an acquire after it, as in the memory model of LLVM's AMDGPU usage guide (conflicts.h).
//
// What counts as a signal. Machine code does not always say which accesses were atomic in the source, and
// most atomics publish nothing. signals.cpp has these rules for global memory:
//
// 1. An access is atomic if it is a read-modify-write, has the bits that pass a cache, or is a load that
//    polls in a short loop (roles.h). Any such access that returns a value reads the signals of its dwords.
// 2. Float atomics neither send nor read signals, and nor does a compare-and-swap that changes nothing.
// 3. An atomic store or update sends one if it has at most four lanes, or all its lanes have one address.
// 4. It also does if it is an exchange or a compare-and-swap, or its workgroup has stored anything, or its
//    wave has read a signal. What is left is a histogram, which has nothing to publish.
// 5. Where an atomic store is the same instruction as a plain one, a store of up to 8 bytes sends one if it
//    has few lanes as in 3.
// 6. There it also does if nothing is outstanding, and it follows a store straight away or a store to another
//    buffer. That wait can only be a release.
//
// In LDS any store or update may turn out to be a signal. It does when an integer atomic that returns a
// value, or a load that polls or peeks, meets it in the shadow (lds_races.cpp).
//
// What it can miss.
//
// - A race on a path that did not run, or one that an unrelated signal happened to order in this run.
// - A race between the lanes of one wave, or in memory from a kernel's malloc. stream_races.h has launches.
// - Under rules 5 and 6, a plain store that races with an atomic load, an exchange or a compare-and-swap.
// - In LDS, a race that is ordered only by what a signal's wave learned after it had sent that signal.
// - A load that is still on its way when its wave sends a signal, and is then overwritten.
// - Anything once the graph or the lists of readers are full. The warning `order-unknown` says so.
#pragma once

#include "observe/happens_before.h"
#include "observe/roles.h"
#include "observe/stream_races.h"

// Both must come after those two among the device's observers.
std::unique_ptr<Observer> new_global_races(HappensBefore&, Roles&, StreamRaces&);
std::unique_ptr<Observer> new_lds_races(HappensBefore&, Roles&);
