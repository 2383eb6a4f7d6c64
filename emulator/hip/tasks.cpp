#include "tasks.h"

#include <time.h>

#include "memory.h"

namespace {

Lasting<Tasks> runnable, blocked;
u64 ended;
i64 host_time_offset;
u64 last_ready_at;  // of any task

void follow(Task& task, const Task& earlier) {
  join(task.place.clock, earlier.place.clock);
  task.ready_at = max(task.ready_at, earlier.ready_at);
}

u64 real_time() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * u64{1'000'000'000} + now.tv_nsec;
}

Outcome go_on_with_kernel(Task& task, bool gives_up) {
  const u64 slept = km_slept(runtime.device);
  const km_status status = task.queue
                               ? resume_kernel(task.work, *task.queue, real_time() - task.paused_at, gives_up)
                               : start_kernel(task.work, task.queue);
  if (const u64 time = km_slept(runtime.device) - slept)
    last_ready_at = max(last_ready_at, task.ready_at = max(task.ready_at, host_time()) + time);
  if (status != KM_WAITING && status != KM_STUCK) return Outcome::Done;
  task.paused_at = real_time();
  return status == KM_WAITING ? Outcome::Waiting : Outcome::Stuck;
}

Outcome on_device(Task& task) {
  const Work& work = task.work;
  if (work.type == kWaitValue && !is_met(work.wait)) return Outcome::Stuck;
  const Working working(task.place);
  if (work.type == kKernelNode) return go_on_with_kernel(task, runtime.fault);
  if (work.type == kCopyNode) task.error = run_copy(work);
  if (work.type == kOperation) task.error = run_operation(work);
  if (work.type == kFillNode) task.error = run_fill(work.fill);
  if (work.type == kWaitValue) is_met(work.wait);  // this time it counts as an access
  if (work.type == kAllocateNode || work.type == kFreeNode)
    km_note_lifetime(runtime.device, u64(work.memory), work.type == kFreeNode);
  if (work.type == kFreeNode && work.memory) task.error = release(work.memory, task.place.origin.site);
  return Outcome::Done;
}

Outcome on_host(Task& task) {
  if (task.ready_at > host_time()) return Outcome::Asleep;
  // The function may tell any thread that it has come this far.
  host_has_waited(task.place.clock);
  start_call(task);
  return Outcome::Calling;
}

Outcome attempt(Task& task) {
  const NodeType type = task.work.type;
  if (task.outcome == Outcome::Calling) return Outcome::Calling;
  if (type == kCallback) return on_host(task);
  if (runtime.fault && !task.queue) {
    task.error = runtime.fault;
    return Outcome::Done;
  }
  // No two have one time, since programs divide by the difference.
  if (type == kRecordEventNode) task.event_time = runtime.nanoseconds += 1000;
  if (type == kRecordEventNode || type == kWaitEventNode || type == kEmptyNode) return Outcome::Done;
  if (type == kHostNode) return on_host(task);
  if (!last_ready_at || last_ready_at < host_time()) return on_device(task);
  const u64 started = real_time();
  const Outcome outcome = on_device(task);
  host_time_offset -= real_time() - started;
  return outcome;
}

void run_runnable() {
  for (u64 i = 0; i < runnable->size(); ++i) {
    const TaskRef task = (*runnable)[i];
    if ((task->outcome = attempt(*task)) == Outcome::Done)
      end_task(*task);
    else
      blocked->push_back(task);
  }
  runnable->clear();
}

}  // namespace

TaskRef::TaskRef(Task* task) : task_(task) {
  if (task_) ++task_->references;
}

TaskRef::~TaskRef() {
  if (task_ && !--task_->references) delete task_;
}

TaskRef add_task(Work work, Origin origin, const Tasks& after) {
  origin.type = work.type;
  origin.site = work.site;
  if (work.type == kKernelNode) origin.kernel = work.kernel.number;
  Place place = {host_clock(), origin, work.capture, open_capture(), work.is_atomic};
  const TaskRef task = new Task{std::move(work), std::move(place)};
  for (Task* earlier : after) {
    if (!earlier) continue;
    if (earlier->outcome == Outcome::Done) {
      follow(*task, *earlier);
    } else {
      earlier->dependents.push_back(task);
      ++task->unmet;
    }
  }
  if (!task->unmet) runnable->push_back(task);
  return task;
}

void end_task(Task& task) {
  task.outcome = Outcome::Done;
  leave_timeline(task.place);
  ++ended;
  for (const TaskRef& later : task.dependents) {
    follow(*later, task);
    if (!--later->unmet) runnable->push_back(later);
  }
  task.dependents.clear();
}

void retry_blocked() {
  run_runnable();
  for (u64 before = ~ended; !blocked->empty() && before != ended;) {
    before = ended;
    runnable->swap(*blocked);
    std::erase_if(*runnable, [](const Task* task) { return task->outcome == Outcome::Done; });
    run_runnable();
  }
  if (!blocked->empty()) wake_retrying_thread();
}

void run_tasks() {
  retry_blocked();
  if (!blocked->empty()) let_calls_end();
}

void give_up(Task& task) {
  const Working working(task.place);
  if (task.queue) {
    go_on_with_kernel(task, true);
  } else {
    report_call("endless-loop", "%s, and no thread or stream is left that could end the wait",
                task.work.type == kWaitValue ? "a stream waits for a value" : "a host function waits");
    runtime.fault = kLaunchFailure;
  }
  end_task(task);
}

const Tasks& blocked_tasks() { return *blocked; }
u64 count_of_ended() { return ended; }
u64 host_time() { return real_time() + host_time_offset; }

void skip_host_time(u64 until) {
  if (const u64 now = until ? host_time() : 0; now < until) host_time_offset += until - now;
}
