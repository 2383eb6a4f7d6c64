// Runs scripts of streams' work, each in a process of its own. test_stream_model.py writes them, a step a
// line. Before each step it puts the numbers of the script and the step in the file of its second argument.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

constexpr int kWords = 3072, kPinned = 2;
enum Mode { kRead, kWrite, kAdd };

__global__ void touch(int* words, int stride, int count, int mode, int* sink) {
  const int i = blockIdx.x * 64 + threadIdx.x;
  if (i >= count) return;
  if (mode == kRead) sink[i] = words[i * stride];
  if (mode == kWrite) words[i * stride] = i;
  if (mode == kAdd) atomicAdd(words + i * stride, 1);
}

struct Script {
  hipStream_t streams[6] = {nullptr, hipStreamPerThread};
  hipEvent_t events[3];
  int* buffers[4];
  hipGraph_t graph;
  std::vector<hipGraphNode_t> nodes;
  std::vector<int> pageable = std::vector<int>(kWords);

  Script() {
    for (int i = 2; i < 6; ++i) hipStreamCreateWithFlags(streams + i, i >= 4);
    for (hipEvent_t& event : events) hipEventCreate(&event);
    for (int i = 0; i < 4; ++i) {
      i < kPinned    ? hipMalloc(buffers + i, 4 * kWords)
      : i == kPinned ? hipHostMalloc(buffers + i, 4 * kWords)
                     : hipMallocManaged(buffers + i, 4 * kWords);
      hipMemset(buffers[i], 0, 4 * kWords);
    }
    hipDeviceSynchronize();
    hipGraphCreate(&graph, 0);
  }

  hipError_t step(const std::string& name, std::vector<int> n) {
    const auto at = [&](int i) { return n[i] < 0 ? pageable.data() : buffers[n[i]] + n[i + 1]; };
    int* sink;
    if (name == "kernel" || name == "node") hipMalloc(&sink, 4 * kWords);
    if (name == "kernel") touch<<<(n[4] + 63) / 64, 64, 0, streams[n[0]]>>>(at(1), n[3], n[4], n[5], sink);
    if (name == "copy") return hipMemcpyAsync(at(1), at(3), 4 * n[5], hipMemcpyDefault, streams[n[0]]);
    if (name == "plain_copy") return hipMemcpy(at(0), at(2), 4 * n[4], hipMemcpyDefault);
    if (name == "set") return hipMemsetAsync(at(1), 0, 4 * n[3], streams[n[0]]);
    if (name == "plain_set") return hipMemset(at(0), 0, 4 * n[2]);
    if (name == "record") return hipEventRecord(events[n[1]], streams[n[0]]);
    if (name == "wait") return hipStreamWaitEvent(streams[n[0]], events[n[1]], 0);
    if (name == "stream_sync") return hipStreamSynchronize(streams[n[0]]);
    if (name == "stream_query") return hipStreamQuery(streams[n[0]]);
    if (name == "event_sync") return hipEventSynchronize(events[n[0]]);
    if (name == "device_sync") return hipDeviceSynchronize();
    if (name == "callback") return hipLaunchHostFunc(streams[n[0]], [](void*) {}, nullptr);
    for (int i = 0; name == "host" && i < n[3]; ++i) {
      volatile int& word = at(0)[i * n[2]];
      n[4] == kWrite ? word = i : pageable[0] = word;
    }
    if (name == "node") {
      std::vector<hipGraphNode_t> earlier;
      for (size_t i = 5; i < n.size(); ++i) earlier.push_back(nodes[n[i]]);
      int* words = at(0);
      void* arguments[] = {&words, &n[2], &n[3], &n[4], &sink};
      const hipKernelNodeParams kernel = {64, nullptr, (void*)touch, (n[3] + 63) / 64, arguments, 0};
      return hipGraphAddKernelNode(&nodes.emplace_back(), graph, earlier.data(), earlier.size(), &kernel);
    }
    if (name == "launch_graph") {
      hipGraphExec_t executable;
      hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0);
      hipGraphCreate(&graph, 0);
      nodes.clear();
      return hipGraphLaunch(executable, streams[n[0]]);
    }
    return hipGetLastError();
  }
};

int run(const std::string& text, int number, int position) {
  Script script;
  std::istringstream lines(text);
  int at[] = {number, 0};
  for (std::string line, name; std::getline(lines, line); ++at[1]) {
    std::istringstream words(line);
    std::vector<int> numbers;
    words >> name;
    for (int each; words >> each;) numbers.push_back(each);
    if (pwrite(position, at, sizeof at, 0) < 0 || script.step(name, numbers)) return 9;
  }
  return 0;
}

int main(int, char** argv) {
  std::ifstream file(argv[1]);
  const int position = open(argv[2], O_WRONLY);
  touch<<<1, 64>>>(nullptr, 0, 0, 0, nullptr);
  hipDeviceSynchronize();
  int status = 0, number = 0;
  for (std::string text; !status && std::getline(file, text, ';'); ++number)
    fork() ? wait(&status) : (_exit(run(text, number, position)), 0);
  return status ? 9 : 0;
}
