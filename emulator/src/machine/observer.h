// Sanitizers and counts watch the machine through this interface. Each owns its state, and none changes a
// value that a kernel computes. The machine knows none of them by name.
#pragma once

#include <vector>

#include "api/kernelmatrix.h"
#include "base/numbers.h"

struct Access;
struct Block;
struct Buffer;
struct Inst;
struct Launch;
struct Wave;
struct Workgroup;

enum Space : u8 { kGlobalSpace, kLdsSpace, kScratchSpace };

// The groups of events in a launch. The first three are the accesses to each Space.
enum Events : u8 {
  kGlobalAccesses,
  kLdsAccesses,
  kScratchAccesses,
  kLaunchEvents,
  kWorkgroupEvents,
  kBarrierEvents,
  kOrderEvents,
  kWatchedBlocks,
  kAllBlocks,
  kEventGroups
};

// Some bytes of an allocation.
struct Stretch {
  const Buffer& buffer;
  u64 at, size;
};

// A barrier of the whole grid, of a cluster, or one of a workgroup's named ones, and which use of it this is.
struct MeetingPlace {
  enum Kind : u8 { kGrid, kCluster, kNamed } kind;
  u64 which, round;
};

class Observer {
 public:
  virtual ~Observer() = default;

  // Every observer hears of these.
  virtual void allocated(const Buffer&, const km_region&) {}
  virtual void freed(const Buffer&) {}
  virtual void host_read(Stretch) {}
  virtual void host_wrote(Stretch) {}
  virtual void copied(Stretch /* to */, Stretch /* from */) {}
  virtual void unloaded(const km_module&) {}
  // Asked once of each instruction. A block that holds such a one is a watched block.
  virtual bool watches(const Launch&, const Inst&) const { return false; }

  // The Events that it wants in this launch, a bit each.
  virtual u32 interests(const Launch&) const { return 0; }

  // Once the bounds are checked, and before any data moves.
  virtual void access(const Access&) {}

  // kLaunchEvents. The second comes only if the launch ran to its end, and the third however it ended.
  virtual void start_launch(Launch&) {}
  virtual void finish_launch(Launch&) {}
  virtual void clean_up(Launch&) {}
  // Other work may run before it goes on.
  virtual void pause_launch(Launch&) {}

  // kWorkgroupEvents.
  virtual void start_workgroup(Workgroup&) {}
  virtual void end_workgroup(Workgroup&) {}

  // kBarrierEvents. The first is for the first half of a split barrier, after which the wave runs on.
  virtual void signal_barrier(Wave&) {}
  virtual void pass_barrier(Workgroup&) {}

  // kOrderEvents: the cache controls, and the barriers that are not a whole workgroup's.
  virtual void write_back(Wave&, const Inst&) {}
  virtual void invalidate(Wave&, const Inst&) {}
  virtual void reach_meeting(Wave&, MeetingPlace) {}
  virtual void pass_meeting(Wave&, MeetingPlace) {}

  // kWatchedBlocks or kAllBlocks. The second comes only if the block branches or changes EXEC.
  virtual void start_block(Wave&, const Block&) {}
  virtual void end_block(Wave&, const Block&, u64 /* the lanes at its start */) {}
};

using ObserverList = std::vector<Observer*>;

template <class... Parameters>
void notify(const ObserverList& observers, void (Observer::*event)(Parameters...), auto&&... subjects) {
  for (Observer* observer : observers) (observer->*event)(subjects...);
}
