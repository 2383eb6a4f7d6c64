// The host's waits for tasks, the threads that run host functions and blocked tasks, and deadlocks.
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "channel.h"
#include "streams.h"

namespace {

constexpr u64 kMicrosecond = 1000, kMillisecond = 1000 * kMicrosecond;
// For a thread that is awake, to do what a stuck task waits for.
constexpr u64 kPatience = 30'000 * kMillisecond;

struct Waiter {
  pid_t thread;
  u64 ended;  // how many tasks had, when it last looked
};
std::vector<Waiter> waiters;

struct RunningCall {
  TaskRef task;
  u64 started = host_time();
  pid_t thread = 0;
  bool has_returned = false, is_slow = false;
};
std::vector<RunningCall*> calls;

pid_t retrying_thread, retrying_process;

pid_t own_thread() { return syscall(SYS_gettid); }

// "running", or the number of the system call that it waits in, and then the arguments.
Name activity_of(pid_t thread) {
  Name text("running");
  const int file = open(Name("/proc/self/task/%d/syscall", thread), O_RDONLY | O_CLOEXEC);
  if (file < 0) return text;
  if (const i64 size = read(file, text.text, sizeof text.text - 1); size > 0) text.text[size] = 0;
  close(file);
  return text;
}

// Only another thread can wake it.
bool waits_for_ever(pid_t thread) {
  long number;
  unsigned long long time_limit;
  return sscanf(activity_of(thread), "%ld %*llx %*llx %*llx %llx", &number, &time_limit) == 2 &&
         number == SYS_futex && !time_limit;
}

bool can_another_thread_act() {
  std::unordered_set<pid_t> idle = {retrying_thread};
  for (const Waiter& waiter : waiters)
    if (waiter.ended == count_of_ended()) idle.insert(waiter.thread);
  const u64 entries = count_of_entries();
  bool can_act = false;
  {
    const Unlock unlock;  // or those that wait for the lock would seem idle
    DIR* const threads = opendir("/proc/self/task");
    if (!threads) return true;
    while (const dirent* entry = readdir(threads))
      if (const pid_t thread = atoi(entry->d_name); thread && !idle.contains(thread))
        can_act = can_act || !waits_for_ever(thread);
    closedir(threads);
  }
  return can_act || entries != count_of_entries();
}

Task* first_that_is(Outcome outcome) {
  for (Task* task : blocked_tasks())
    if (task->outcome == outcome) return task;
  return nullptr;
}

// Each call is a short part of a wait, after the blocked tasks have been tried.
class Wait {
 public:
  Wait() { waiters.push_back({own_thread(), 0}); }
  ~Wait() {
    std::erase_if(waiters, [](const Waiter& waiter) { return waiter.thread == own_thread(); });
  }

  void pause() {
    constexpr int kLooks = 3;  // a look at the threads is not one moment's
    for (Waiter& waiter : waiters)
      if (waiter.thread == own_thread()) waiter.ended = count_of_ended();
    if (const Task* sleeper = first_that_is(Outcome::Asleep)) return skip_host_time(sleeper->ready_at);
    const bool is_live = first_that_is(Outcome::Waiting);
    if (is_live || std::exchange(ended_, count_of_ended()) != count_of_ended()) {
      since_ = host_time();
      idle_looks_ = 0;
      return sleep_unlocked(50 * kMicrosecond);
    }
    Task *const stuck = first_that_is(Outcome::Stuck), *const calling = first_that_is(Outcome::Calling);
    if (idle_looks_ == kLooks || (!calling && host_time() > since_ + kPatience))
      return give_up(stuck ? *stuck : *calling);
    idle_looks_ = can_another_thread_act() ? 0 : idle_looks_ + 1;
    exit_if_abandoned();
    sleep_unlocked(min((host_time() - since_) / 8, 5 * kMillisecond));
  }

 private:
  u64 ended_ = ~u64{0}, since_ = 0;
  int idle_looks_ = 0;
};

bool are_done(const Tasks& tasks) {
  for (const Task* task : tasks)
    if (task && task->outcome != Outcome::Done) return false;
  return true;
}

void start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, nullptr, body, argument)) {
    report_call("host-limit", "the host refuses another thread, which a stream needs");
    _exit(1);
  }
  pthread_detach(thread);
}

void* run_call(void* given) {
  const auto call = static_cast<RunningCall*>(given);
  __atomic_store_n(&call->thread, own_thread(), __ATOMIC_SEQ_CST);
  const Work& work = call->task->work;
  if (work.type == kHostNode) work.host.fn(work.host.userData);
  if (work.type == kCallback)
    work.callback.function(work.callback.stream, call->task->error, work.callback.data);
  __atomic_store_n(&call->has_returned, true, __ATOMIC_SEQ_CST);
  const Lock lock;
  std::erase(calls, call);
  if (call->task->outcome != Outcome::Done) end_task(*call->task);
  delete call;
  retry_blocked();
  wake_sleepers();
  return nullptr;
}

// The host may wait for a kernel by polling memory, with no call of HIP.
void* keep_retrying(void*) {
  sigset_t signals;
  sigfillset(&signals);
  sigdelset(&signals, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const Lock lock;
  retrying_thread = own_thread();
  for (u64 pause = 0, ended = 0; !blocked_tasks().empty(); retry_blocked()) {
    const bool is_fresh = std::exchange(ended, count_of_ended()) != count_of_ended();
    pause = is_fresh ? 100 * kMicrosecond : min(pause + 20 * kMicrosecond, 2 * kMillisecond);
    sleep_unlocked(pause);
  }
  retrying_thread = retrying_process = 0;
  return nullptr;
}

}  // namespace

void await_end_of(const Tasks& tasks) {
  if (!are_done(tasks))
    for (Wait wait; retry_blocked(), !are_done(tasks);) wait.pause();
}

void wait_for(const Tasks& tasks) {
  await_end_of(tasks);
  for (const Task* task : tasks) {
    if (!task) continue;
    skip_host_time(task->ready_at);
    host_has_waited(task->place.clock);
  }
}

bool are_ready(const Tasks& tasks) {
  constexpr u64 kPlainPolls = 10'000;
  static u64 polls_in_vain;
  // A loop of queries is a wait too, and need not take as long as a kernel sleeps.
  if (++polls_in_vain > kPlainPolls) skip_host_time(host_time() + kMillisecond / 10);
  if (!are_done(tasks)) run_tasks();
  for (const Task* task : tasks)
    if (task && (task->outcome != Outcome::Done || (task->ready_at && task->ready_at > host_time())))
      return false;
  polls_in_vain = 0;
  wait_for(tasks);
  return true;
}

void start_call(Task& task) {
  task.error = runtime.fault;
  start_thread(run_call, calls.emplace_back(new RunningCall{&task}));
}

void let_calls_end() {
  constexpr u64 kLongest = 200 * kMillisecond;
  static bool is_watched;  // one thread is enough
  if (std::exchange(is_watched, true)) return;
  for (bool any = true, is_first = true; any; is_first = false) {
    any = false;
    for (RunningCall* call : calls) {
      const pid_t thread = __atomic_load_n(&call->thread, __ATOMIC_SEQ_CST);
      if (call->is_slow || thread == own_thread()) continue;
      const bool waits = thread && !is_first && isdigit(*activity_of(thread).text) &&
                         !__atomic_load_n(&call->has_returned, __ATOMIC_SEQ_CST);
      call->is_slow = waits || host_time() > call->started + kLongest;
      any |= !call->is_slow;
    }
    if (any) sleep_unlocked(2 * kMillisecond);
  }
  is_watched = false;
}

// Only the thread that forks goes on in the child, so the thread is known by its process.
void wake_retrying_thread() {
  if (retrying_process == getpid()) return;
  bool needs_it = false;
  for (const Task* task : blocked_tasks()) needs_it |= task->outcome != Outcome::Calling;
  static bool will_finish;
  if (!std::exchange(will_finish, true)) atexit(finish_all_streams);
  if (!needs_it) return;
  retrying_process = getpid();
  start_thread(keep_retrying, nullptr);
}
