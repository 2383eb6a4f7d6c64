#include "machine/hostcall.h"

#include "machine/reports.h"

namespace {

// A wave holds one packet at a time, and no target keeps this many waves resident.
constexpr u64 kPackets = 1 << 14;
constexpr u64 kMaxMessageWords = 1 << 21;

struct CallBuffer {
  u64 headers_address, payloads_address, doorbell_address;
  u64 free_stack, ready_stack, index_mask;  // the stacks hold indices, with a tag in the bits above

  // HSA's signal. A wave that finds a mailbox in it also sends an interrupt.
  struct alignas(64) {
    u64 kind, value, mailbox_address, event;
  } doorbell;
  u64 mailbox;

  struct Header {
    u64 next, lanes;
    u32 service, busy;
  } headers[kPackets];
  u64 payloads[kPackets][kLanes][8];
};

enum Service { kPrintf = 2, kDeviceMemory = 3 };

// The first word of each part of a message.
struct MessagePart {
  u64 begins : 1, ends : 1, reserved : 3, words : 3, id : 56;
};

// Each message in it starts with a MessageStart. Then come the format or its hash, and the arguments.
struct PrintfBuffer {
  u32 used, capacity;
  u8 messages[4 << 20];
};
struct MessageStart {
  u32 is_error : 1, has_hash : 1, bytes : 30;
};

const char* format_with(const Module& module, u64 hash) {
  const char* const end = module.formats.data() + module.formats.size();
  for (const char* at = module.formats.data(); at < end; at += 8 + strlen(at + 8) + 1)
    if (peek<u64>(at) == hash) return at + 8;
  return "";
}

const Buffer& own_memory(Launch& launch, const Buffer*& kept, u64 size) {
  if (!kept) kept = launch.device.memory.allocate(size, KM_RUNTIME, KM_SHARED, true);
  if (!kept) throw std::bad_alloc();
  return *kept;
}

void reset(CallBuffer& calls) {
  calls.headers_address = u64(calls.headers);
  calls.payloads_address = u64(calls.payloads);
  calls.doorbell_address = u64(&calls.doorbell);
  calls.doorbell = {1, 0, u64(&calls.mailbox), 1};
  calls.index_mask = kPackets - 1;
  // Index 0 with no tag would be the end of a stack.
  for (u64 i = 1; i < kPackets; ++i) calls.headers[i].next = i + 1;
  calls.free_stack = 1;
  calls.ready_stack = 0;
}

[[noreturn]] void bad_call(Launch& launch, int lane, const char* what) {
  fault(launch, "bad-host-call", {lane}, "%s", what);
}

// Returns how many characters it wrote. The first word says which stream they go to.
u64 print_message(Launch& launch, const std::vector<u64>& words) {
  HostCalls& calls = launch.device.board.host_calls;
  if (words.empty()) return 0;
  std::vector<char> text;
  format_message(text, words.data() + 1, words.size() - 1);
  const u64 size = text.size();
  FILE* const stream = words[0] & 1 ? stderr : stdout;
  text.push_back(0);
  if (!launch.has(KM_QUIET)) fwrite(text.data(), 1, size, stream);
  fflush(stream);
  if (stream == stderr) {
    if (size && text[size - 1] == '\n') text[size - 1] = 0;
    snprintf(calls.last_error, sizeof calls.last_error, "%s", text.data());
  }
  return size;
}

void serve_printf(Launch& launch, int lane, u64* payload) {
  HostCalls& calls = launch.device.board.host_calls;
  auto part = from_bits<MessagePart>(payload[0]);
  if (part.begins) {
    part.begins = false;
    if (calls.free_messages.empty()) {
      calls.free_messages.push_back(calls.messages.size());
      calls.messages.emplace_back();
    }
    part.id = calls.free_messages.back();
    calls.free_messages.pop_back();
  }
  if (part.id >= calls.messages.size()) bad_call(launch, lane, "a part of a printf that never began");
  std::vector<u64>& words = calls.messages[part.id];
  if (words.size() > kMaxMessageWords) bad_call(launch, lane, "a printf of more than 16 MiB");
  words.insert(words.end(), payload + 1, payload + 1 + part.words);
  payload[0] = bits_of(part);
  if (!part.ends) return;
  payload[0] = print_message(launch, words);
  words.clear();
  calls.free_messages.push_back(part.id);
}

// Frees the address in the first word, or else allocates the size in the second.
void serve_memory(Launch& launch, int lane, u64* payload) {
  constexpr u64 kSlab = 2 << 20;  // the device library finds a slab's header by rounding down
  Memory& memory = launch.device.memory;
  if (const u64 address = payload[0]) {
    const Buffer* const buffer = memory.starting_at(address);
    if (!buffer || buffer->tag != KM_HEAP)
      fault(launch, "bad-free", {lane, address},
            "free() of an address that malloc() did not give, or that is already free");
    memory.free(*buffer, KM_HEAP);
    memset(launch.recent, 0, sizeof launch.recent);
  } else {
    const Buffer* const buffer =
        memory.allocate(payload[1], KM_HEAP, KM_READ_WRITE, false, payload[1] == kSlab ? kSlab : 4096);
    payload[0] = buffer ? buffer->address : 0;
  }
}

}  // namespace

u64 host_call_buffer(Launch& launch) {
  const Buffer*& kept = launch.device.board.host_calls.buffer;
  if (!kept) reset(*reinterpret_cast<CallBuffer*>(own_memory(launch, kept, sizeof(CallBuffer)).data));
  return kept->address;
}

u64 printf_buffer(Launch& launch) {
  const Buffer& buffer = own_memory(launch, launch.device.printf_buffer, sizeof(PrintfBuffer));
  reinterpret_cast<PrintfBuffer*>(buffer.data)->capacity = sizeof PrintfBuffer::messages;
  return buffer.address;
}

void print_buffered(Launch& launch) {
  if (!launch.device.printf_buffer) return;
  PrintfBuffer& buffer = *reinterpret_cast<PrintfBuffer*>(launch.device.printf_buffer->data);
  const u64 used = min<u64>(buffer.used, sizeof buffer.messages);
  for (u64 at = 0; at + 12 <= used;) {
    const auto start = peek<MessageStart>(buffer.messages + at);
    if (start.bytes < 12 || start.bytes > used - at) break;
    std::vector<u64> words = {start.is_error};
    const auto append = [&](const void* bytes, u64 size) {
      words.resize(words.size() + divide_up(size, 8));
      memcpy(words.data() + words.size() - divide_up(size, 8), bytes, size);
    };
    const u64 skipped = start.has_hash ? 12 : 4;
    if (start.has_hash) {
      const char* const format = format_with(launch.module, peek<u64>(buffer.messages + at + 4));
      append(format, strlen(format) + 1);
    }
    append(buffer.messages + at + skipped, start.bytes - skipped);
    print_message(launch, words);
    at += start.bytes;
  }
  memset(buffer.messages, 0, used);
  buffer.used = 0;
}

u64 device_heap(Launch& launch) {
  return own_memory(launch, launch.device.board.host_calls.heap, 128 << 10).address;
}

u64 grid_sync_info(Launch& launch) {
  struct Info {
    u64 other_grids;
    u32 grid, grids;
    u64 threads_before, threads;
    u32 barrier[2], workgroups;
  };
  const u64* const threads = launch.request.threads;
  const Buffer& buffer = own_memory(launch, launch.device.board.host_calls.grid_sync, sizeof(Info));
  poke(buffer.data, Info{0,
                         0,
                         1,
                         0,
                         threads[0] * threads[1] * threads[2],
                         {},
                         launch.grid[0] * launch.grid[1] * launch.grid[2]});
  return buffer.address;
}

// Of the queue, kernels read only where the apertures lie.
u64 queue_address(Launch& launch) {
  constexpr int kSize = 256, kApertures = 64;
  const Buffer& queue = own_memory(launch, launch.device.board.host_calls.queue, kSize);
  poke(queue.data + kApertures, kLdsAperture >> 32 | kScratchAperture);
  return queue.address;
}

void serve_host_calls(Launch& launch) {
  const Buffer* const buffer = launch.device.board.host_calls.buffer;
  if (!buffer) return;
  CallBuffer& calls = *reinterpret_cast<CallBuffer*>(buffer->data);
  launch.note_change();
  while (calls.ready_stack) {
    const u64 index = calls.ready_stack % kPackets;
    CallBuffer::Header& header = calls.headers[index];
    if (!(header.busy & 1)) bad_call(launch, -1, "a packet that is not ready");
    if (header.service != kPrintf && header.service != kDeviceMemory)
      bad_call(launch, -1, "a host call other than printf and malloc");
    calls.ready_stack = header.next;
    for (int lane : Each{header.lanes})
      (header.service == kPrintf ? serve_printf : serve_memory)(launch, lane, calls.payloads[index][lane]);
    header.busy &= ~1u;
  }
}

void end_host_calls(HostCalls& calls, bool launch_finished) {
  calls.messages.clear();
  calls.free_messages.clear();
  *calls.last_error = 0;
  if (calls.buffer && !launch_finished) reset(*reinterpret_cast<CallBuffer*>(calls.buffer->data));
}
