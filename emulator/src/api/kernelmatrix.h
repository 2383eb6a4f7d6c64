/* The emulator's C interface. It is private to kernelmatrix, whose Python reads this file with cffi.
 *
 * A device is for one thread at a time. It reads no file formats: its caller parses a code object, and
 * describes the segments and kernels. A `tag` is the caller's own number for a name, and comes back in
 * reports. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct km_device km_device;
typedef struct km_module km_module;

/* Reports */

/* Tags that the device gives to memory of its own. */
enum {
  KM_NO_TAG = -1,
  KM_ARGUMENTS = -2,
  KM_LDS = -3,
  KM_SCRATCH = -4,
  KM_RUNTIME = -5,
  KM_HEAP = -6,
  KM_CODE = -7
};

typedef struct {
  uint64_t address, size;
  int64_t tag;
  int64_t freed_by; /* the tag that km_free was given; KM_NO_TAG while the memory is live */
} km_span;

#define KM_NO_ADDRESS 0xffffffffffffffff

typedef struct {
  char kind[24];
  uint64_t address;
  km_span near;                     /* the memory that the address is in or near; its tag may be KM_NO_TAG */
  int64_t offset, related;          /* of the instruction, and of another that took part; -1 if none */
  int32_t workgroup[3], wave, lane; /* -1 if none */
  bool is_warning;
  char message[1024];
} km_report;

typedef enum {
  KM_OK,
  KM_REPORTED, /* it ran to its end, with reports or warnings */
  KM_STOPPED,  /* a report ended it */
  /* A launch that is refused. The one report says why. */
  KM_BAD_VALUE,
  KM_BAD_CONFIGURATION,
  KM_OVER_LAUNCH_BOUNDS,
  KM_TOO_LARGE_TO_COOPERATE,
  /* A launch that has paused. */
  KM_WAITING, /* it seems to wait, but may yet end by itself */
  KM_STUCK,   /* it is certain not to end unless memory changes */
} km_status;

/* The reports of the last call that returned a km_status. Null past the last. */
const km_report* km_report_at(const km_device*, uint32_t index);

/* Devices */

/* A row of configs/targets.json. On RDNA a compute unit is a workgroup processor, as in HIP. */
typedef struct {
  char name[32], instruction_set[32];
  uint32_t major, minor, stepping;
  uint32_t wave_lanes, dies, engines_per_die, compute_units;
  uint32_t simds, waves_per_simd;                /* of a compute unit */
  uint32_t registers_per_simd, register_granule; /* for waves of that size */
  uint32_t lds_bytes, lds_per_unit, lds_granule; /* the first is the most for a workgroup */
  uint32_t banks_for_reads;                      /* of LDS. Writes always have 32 */
  uint64_t l2_bytes, memory_bytes;
} km_card;

/* Null if its instruction set is unknown. */
km_device* km_open(const km_card*);
void km_close(km_device*);
/* Another queue for launches, with the same memory and modules. It is closed with the first. Null if the host
 * has no memory. */
km_device* km_open_queue(km_device*);

/* Memory */

/* Every byte of KM_WRITE memory must be written, and is uninitialised until then. The host writes
 * KM_SHARED memory as its own. */
typedef enum { KM_READ, KM_WRITE, KM_READ_WRITE, KM_SHARED } km_access;

/* The caller's memory, at an address of the caller's choice. */
typedef struct {
  uint64_t address, size;
  uint8_t* data;
  int64_t tag;
  uint32_t access; /* a km_access */
  bool initialised;
  bool is_workspace; /* the caller will not look at what it holds */
  /* For a launch. Each is null, or has a bit for each byte, in size / 64 + 2 words. */
  uint64_t* known;          /* in place of `initialised`. The launch updates it */
  const uint64_t* optional; /* of KM_WRITE memory: the bytes that may stay unwritten */
  /* Unless `views_end` is 0, the kernel's arguments cover only the bytes between these offsets. If there is
   * `in_views`, which starts at `views_begin`, they cover only those with a bit in it. */
  uint64_t views_begin, views_end;
  const uint64_t* in_views;
} km_region;

/* Uninitialised memory, whose address is also valid on the host. 0 if the host has none.
 * With `host_writes`, the device looks for what the host has stored there by itself. */
uint64_t km_allocate(km_device*, uint64_t size, int64_t tag, bool host_writes);
uint64_t km_allocate_shared(km_device*, uint64_t size, int64_t tag, bool initialised);
km_status km_map(km_device*, const km_region*);
/* Ends what km_allocate or km_map began. */
km_status km_free(km_device*, uint64_t address, int64_t tag);
/* The live memory that holds the address. */
bool km_find(const km_device*, uint64_t address, km_span*);
/* Whether the address lies where the device puts its allocations and modules, live or not. */
bool km_owns(const km_device*, uint64_t address);

km_status km_write(km_device*, uint64_t to, const void* from, uint64_t size);
km_status km_read(km_device*, void* to, uint64_t from, uint64_t size);
/* Bytes that were not initialised stay so in the copy. */
km_status km_copy(km_device*, uint64_t to, uint64_t from, uint64_t size);
/* Repeats a pattern of `width` bytes. */
km_status km_fill(km_device*, uint64_t to, const void* pattern, uint32_t width, uint64_t size);
/* The caller is about to load these bytes or to store them, as part of the current work. Unless `filler` is
 * -1, those that are not initialised get that value first. */
km_status km_touch(km_device*, uint64_t address, uint64_t size, bool writes, int filler);
/* How many of these bytes nothing has initialised. They must lie in one live allocation. */
uint64_t km_count_uninitialised(km_device*, uint64_t address, uint64_t size);

/* Code */

typedef struct {
  uint64_t offset, size;
  bool writable;
} km_segment;

typedef struct {
  const uint8_t* bytes; /* as they lie in memory, relocated to km_module_address */
  uint64_t size, text_begin, text_end;
  const km_segment* segments;
  uint32_t segment_count;
  bool sram_ecc;
  /* For a printf into a buffer: each format's 8-byte hash, and then its text with a closing zero. */
  const char* formats;
  uint64_t formats_size;
} km_image;

/* Where the next module will lie. */
uint64_t km_module_address(const km_device*);
/* Copies the image. Null if its segments overlap, or the device has no room. */
km_module* km_load(km_device*, const km_image*);
void km_unload(km_device*, km_module*);
/* The offset of the first instruction from `offset` on that some wave has reached, or -1. */
int64_t km_next_executed(const km_module*, uint64_t offset);

/* The hidden arguments that are not zero. module.py lists their names in this order. */
enum {
  KM_BLOCK_COUNT,
  KM_GROUP_SIZE = KM_BLOCK_COUNT + 3,
  KM_REMAINDER = KM_GROUP_SIZE + 3,
  KM_GRID_DIMS = KM_REMAINDER + 3,
  KM_DYNAMIC_LDS_SIZE,
  KM_SHARED_BASE,
  KM_PRIVATE_BASE,
  KM_HOSTCALL_BUFFER,
  KM_HEAP_V1,
  KM_MULTIGRID_SYNC,
  KM_PRINTF_BUFFER,
  KM_HIDDEN_COUNT,
};

/* What a kernel's metadata says. Everything must lie within the image, and within `argument_size`. */
typedef struct {
  km_module* module;
  uint64_t descriptor; /* its offset in the image */
  uint32_t argument_size, max_threads, scalar_registers;
  struct {
    uint32_t offset, size;
  } hidden[KM_HIDDEN_COUNT];
  uint32_t cluster[3]; /* in workgroups, if it fixes that; else zeros */
} km_kernel;

/* How many workgroups a compute unit can hold, as HIP reckons it. */
uint32_t km_occupancy(const km_device*, const km_kernel*, uint32_t threads, uint64_t dynamic_lds);

/* How many waves a SIMD could hold if each of these were the only limit. */
typedef struct {
  uint32_t slots, registers, scalar_registers, lds, workgroups;
} km_wave_limits;

/* Launches */

enum {
  KM_SANITIZE = 1,
  KM_QUIET = 2,         /* what the kernel prints is dropped */
  KM_PROFILE = 4,       /* keep a km_step for each instruction that is reached */
  KM_COOPERATIVE = 8,   /* every workgroup must be resident at once */
  KM_REVERSED = 16,     /* the last workgroup starts first */
  KM_FEW_RESIDENT = 32, /* only 8 workgroups are resident at once, unless the launch is cooperative */
  KM_MORE_FOLLOW = 64,  /* a later launch may write the rest of the KM_WRITE memory */
  KM_SPARE_READS = 128, /* waves may load what they will not use, so a race in a workgroup needs a use */
  KM_MAY_PAUSE = 256,   /* it may be waiting for the host, or for another queue */
};

enum { KM_USUAL_STACK = 1024 }; /* what HIP starts with */

typedef struct {
  uint64_t threads[3]; /* the last workgroup of an axis is short if `block` does not divide this */
  uint64_t block[3];
  uint64_t dynamic_lds;
  double time_limit; /* in seconds */
  uint64_t budget;   /* the most instructions of whole waves; past it the launch is `too-large` */
  const void* arguments;
  const km_region* regions; /* memory for this launch alone */
  uint32_t argument_size, region_count, flags;
  uint32_t stack_bytes; /* the least scratch of a lane, in a kernel with recursion or indirect calls */
  /* Each of these may be null. The first is asked many times a second. */
  bool (*should_stop)(void);
  /* Whether to go on after an access outside memory. With this, no report is left out as one too many. */
  bool (*accepts)(const km_report*);
  /* Gives more memory for this launch, if there is some at an address that no region holds. */
  bool (*find_region)(uint64_t address, km_region*);
  /* For allocations that the arguments cover only in part, as in km_region: the address, `views_begin`,
   * `views_end`, and how many words of `in_views` then follow. */
  const uint64_t* views;
  uint64_t view_words;
  uint32_t cluster[3]; /* in workgroups; zeros leave it to the kernel */
} km_launch;

/* KM_OK, or the refusal that km_run would give. */
km_status km_check_launch(km_device*, const km_kernel*, const km_launch*);
/* A launch goes on after a sanitizer's report, and reports each cause once.
 * What the kernel prints goes to the process's standard output and error. */
km_status km_run(km_device*, const km_kernel*, const km_launch*);
/* Goes on with a launch that has paused, after so much time. With `gives_up`, it ends as an endless loop. */
km_status km_resume(km_device*, uint64_t nanoseconds, bool gives_up);
/* How many instructions of whole waves the device has run, plus the time that it has slept or paused for. */
uint64_t km_clock(const km_device*);
/* How much of that kernels have spent asleep or in loops on the clock, which costs next to nothing. */
uint64_t km_slept(const km_device*);

/* Streams */

typedef struct {
  uint64_t address;
  int64_t offset, other_offset; /* of the two instructions; -1 for what is no launch */
  int64_t other_tag;
  const char *now, *then; /* verbs, such as "reads" and "wrote" */
  bool is_escape;         /* they are in order, but the other ran at once during this one's capture */
} km_race;

/* A piece of work in a stream, or the host's accesses. A timeline is a chain of pieces that each follow the
 * last. */
typedef struct {
  /* By timeline, the latest time that precedes this piece, and that precedes all to come. A signal that the
   * piece reads advances the first. */
  uint64_t* clock;
  const uint64_t* host_clock;
  uint32_t timelines, timeline;
  int64_t tag;
  uint64_t capture, open_capture; /* that it comes from, and that was open as it was asked for; 0 if none */
  bool is_atomic;                 /* of a copy or a fill */
  bool has_streams;               /* the program has more than the null stream */
  void (*raced)(const km_race*);
  /* For KM_SHARED memory. The first gets the start of the allocation. */
  void (*will_touch)(uint64_t address);
  void (*has_touched)(uint64_t address, uint64_t size, bool writes);
} km_work;

/* What all queues do from now on is part of this work. If it is null, nothing is checked. */
void km_set_work(km_device*, const km_work*);
/* The work makes this allocation, or frees it. */
km_status km_note_lifetime(km_device*, uint64_t address, bool ends);
/* The host is about to touch these bytes. Returns whether that is a race. */
bool km_check_host(km_device*, uint64_t address, uint64_t size, bool writes);
/* How many of them, from the first on, it can touch without meeting any work. */
uint64_t km_free_for_host(km_device*, uint64_t address, uint64_t size, bool writes);

/* Profiles */

/* What one instruction did in a launch. */
typedef struct {
  uint64_t offset;
  uint64_t runs, busy_runs; /* by whole waves, and by those with a lane enabled */
  uint64_t lanes;           /* that were enabled, over all runs */
  uint64_t went_on, left;   /* of a KM_BRANCH or KM_MASK: the runs in which some lane did that */
  /* The 64-byte lines of global memory that a vector access touched, and the fewest that could hold as much.
   */
  uint64_t load_transactions, store_transactions, ideal_transactions;
  uint64_t bank_conflicts; /* the extra passes over LDS */
  uint64_t scratch_accesses;
} km_step;

typedef struct {
  const km_step* steps;
  uint64_t step_count;
  km_wave_limits limits; /* of the last launch */
} km_profile;

/* The sum of the launches with KM_PROFILE since the last call. They must all be of one kernel. It is valid
   until the next launch. */
const km_profile* km_take_profile(km_device*);

/* What an instruction says about the source line that it belongs to. */
typedef enum {
  KM_WORK,   /* if it ran, so did the line */
  KM_FILLER, /* nothing: the compiler adds moves, waits and the upkeep of masks where it needs them */
  KM_BRANCH, /* the whole wave goes on, or leaves for the target */
  KM_MASK,   /* each lane goes on, or is disabled */
  KM_SKIP,   /* it goes to the target or on, by whether any lane is enabled */
  KM_JUMP,
  KM_END, /* of a function, or of what can be decoded */
} km_purpose;

typedef struct {
  uint32_t offset, purpose;
  int32_t target;
  /* Of a KM_BRANCH or KM_MASK: the offset of the one comparison that decides it. It is -1 where there is
   * none, as in the branches that the compiler adds to bring lanes together. */
  int32_t comparison;
} km_outline_entry;

/* Describes each instruction of the code, which lies at `offset`. There must be room for size / 4 entries.
 * Returns their count. */
uint64_t km_outline(const km_device*, const uint8_t* code, uint64_t size, uint64_t offset,
                    uint32_t wave_lanes, km_outline_entry*);

/* The instruction set */

/* Returns the instruction's size. One that cannot run prints as the directive that would assemble it. */
int km_disassemble(const km_device*, const uint8_t* code, uint64_t available, uint32_t wave_lanes, char* text,
                   int capacity);

typedef struct {
  const char *encoding, *name;
  uint32_t number;
} km_opcode;

/* The opcodes that have a meaning on the device's target. False past the last. */
bool km_opcode_at(const km_device*, uint32_t index, km_opcode*);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
