// Work that has been asked for, and what it waits for.
//
// A task runs as soon as those before it have ended, which mostly is within the call that makes it. So
// results do not depend on timing, and order is checked by vector clocks alone. A task that cannot end yet is
// blocked: a kernel that waits for memory, a wait for a value, or a host function that is still running.
// Those are tried again in later calls, and by a thread of the runtime's own.
#pragma once

#include "order.h"
#include "work.h"

struct Task;

// A task lasts for as long as something refers to it.
class TaskRef {
 public:
  TaskRef(Task* = nullptr);
  TaskRef(const TaskRef& other) : TaskRef(other.task_) {}
  TaskRef& operator=(TaskRef other) {
    std::swap(task_, other.task_);
    return *this;
  }
  ~TaskRef();

  operator Task*() const { return task_; }
  Task* operator->() const { return task_; }

 private:
  Task* task_;
};
using Tasks = std::vector<TaskRef>;

enum class Outcome : u8 {
  Queued,   // behind other tasks
  Asleep,   // a host function, behind a kernel that has slept
  Calling,  // a host function
  Waiting,  // it may yet end by itself
  Stuck,    // until memory changes
  Done,
};

struct Task {
  Work work;
  Place place;
  Outcome outcome = Outcome::Queued;
  Error error = kSuccess;
  u64 ready_at = 0;    // by the host's time, if a kernel has slept on the way here
  u64 event_time = 0;  // of the record of an event

  // Of a kernel that has started.
  Queue* queue = nullptr;
  u64 paused_at = 0;

  u32 references = 0, unmet = 0;
  Tasks dependents = {};
};

// Its origin needs no type or site. Nothing runs until `run_tasks`.
TaskRef add_task(Work, Origin, const Tasks& after);
void run_tasks();

// If these two find the tasks done, all that is asked for later comes after them.
void wait_for(const Tasks&);
bool are_ready(const Tasks&);
// Nothing comes after them by this one.
void await_end_of(const Tasks&);

// The rest is for waiting.cpp, which has the threads.

// The tasks that have all that they depend on, and have not ended.
const Tasks& blocked_tasks();
// Tries each once.
void retry_blocked();
u64 count_of_ended();
void end_task(Task&);
// Reports that the task can never end, which fails the device.
void give_up(Task&);

// In nanoseconds. It stands still while the emulator runs, and jumps when the host waits for a sleeping
// kernel.
u64 host_time();
void skip_host_time(u64 until);

// Runs the task's host function in a thread of its own, and then ends the task.
void start_call(Task&);
// Waits for the host functions that are running, unless they seem to be waiting themselves.
void let_calls_end();
// Some task is blocked.
void wake_retrying_thread();
