// What the random programs stand on. The same text is C for the host and HIP for the device.
typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;

#ifdef __HIP__
#define INLINE static __attribute__((device, always_inline))
#define CALLED static __attribute__((device, noinline))
#define ATOMIC(op, place, value) __hip_atomic_fetch_##op(place, value, __ATOMIC_RELAXED, 3)
#else
#define INLINE static
#define CALLED static
#define ATOMIC(op, place, value) (*(place) = combine_##op(*(place), value))
#endif

enum { THREADS = 128, GROUPS = 2, COLUMN = 256, RESULTS = 4 };

#define EACH_TYPE(X) X(i8) X(u8) X(i16) X(u16) X(i32) X(u32) X(i64) X(u64) X(f16) X(f32) X(f64)

#define INPUT_MEMBER(T) T of_##T[COLUMN];
typedef struct {
  EACH_TYPE(INPUT_MEMBER)
} Input;

// A phase writes one side and reads the other, so one barrier between phases rules out every race.
#define SHARED_MEMBER(T) T of_##T[2][THREADS];
typedef struct {
  EACH_TYPE(SHARED_MEMBER)
  u32 tally[THREADS];
} Shared;

// Variables named `same_*` hold one value for a whole workgroup, which brings out the scalar unit.
#define STATE_MEMBER(T) T a_##T, b_##T, same_##T;
typedef struct {
  EACH_TYPE(STATE_MEMBER)
  u32 thread, group, hash;
} State;

INLINE u32 combine_add(u32 a, u32 b) { return a + b; }
INLINE u32 combine_and(u32 a, u32 b) { return a & b; }
INLINE u32 combine_or(u32 a, u32 b) { return a | b; }
INLINE u32 combine_xor(u32 a, u32 b) { return a ^ b; }
INLINE u32 combine_min(u32 a, u32 b) { return a < b ? a : b; }
INLINE u32 combine_max(u32 a, u32 b) { return a > b ? a : b; }

// Signed division overflows only for a divisor of -1.
#define INTEGER(T)                                                          \
  INLINE T div_##T(T a, T b) { return b == 0 || b == (T)(-1) ? a : a / b; } \
  INLINE T rem_##T(T a, T b) { return b == 0 || b == (T)(-1) ? a : a % b; } \
  INLINE T min_##T(T a, T b) { return a < b ? a : b; }                      \
  INLINE T max_##T(T a, T b) { return a > b ? a : b; }                      \
  INLINE T add_sat_##T(T a, T b, T low, T high) {                           \
    T sum;                                                                  \
    return __builtin_add_overflow(a, b, &sum) ? (b < 0 ? low : high) : sum; \
  }                                                                         \
  INLINE u64 bits_##T(T a) { return (u64)a; }
INTEGER(i8);
INTEGER(u8);
INTEGER(i16);
INTEGER(u16);
INTEGER(i32);
INTEGER(u32);
INTEGER(i64);
INTEGER(u64);

// C leaves open a NaN's sign and payload, and which zero fmin picks: neither may reach a result.
#define FLOAT(T, BITS, MIN, MAX)                             \
  INLINE u64 bits_##T(T a) {                                 \
    BITS bits;                                               \
    __builtin_memcpy(&bits, &a, sizeof a);                   \
    return a != a ? 1 : bits;                                \
  }                                                          \
  INLINE T T##_of_bits(BITS bits) {                          \
    T a;                                                     \
    __builtin_memcpy(&a, &bits, sizeof a);                   \
    return a != a ? (T)1 : a;                                \
  }                                                          \
  INLINE T number_##T(T a) { return a != a ? (T)1 : a; }     \
  INLINE T min_##T(T a, T b) { return (T)MIN(a, b) + (T)0; } \
  INLINE T max_##T(T a, T b) { return (T)MAX(a, b) + (T)0; } \
  INLINE T within_##T(T a, f64 low, f64 high) { return a > low && a < high ? a : (T)1; }
FLOAT(f16, u16, __builtin_fminf, __builtin_fmaxf);
FLOAT(f32, u32, __builtin_fminf, __builtin_fmaxf);
FLOAT(f64, u64, __builtin_fmin, __builtin_fmax);

INLINE u32 leading_zeros(u64 a) { return a ? __builtin_clzll(a) : 64; }
INLINE u32 trailing_zeros(u64 a) { return a ? __builtin_ctzll(a) : 64; }
INLINE u32 rotate(u32 a, u32 by) { return a << (by & 31) | a >> (-by & 31); }

// A real call, with an array on its stack.
CALLED u32 through_scratch(u32 a, u32 b) {
  volatile u16 table[4];
  for (u32 n = 0; n < 4; n++) table[n] = a >> n;
  return table[b % 4];
}

INLINE void note(State* s, u64 bits) { s->hash = rotate(s->hash, 5) + (u32)bits + (u32)(bits >> 32) * 3; }

INLINE void start(State* s, const Input* in, u32 thread, u32 group) {
  s->thread = thread, s->group = group, s->hash = 0;
#define START(T)                                    \
  s->a_##T = in->of_##T[group * THREADS + thread];  \
  s->b_##T = in->of_##T[(thread * 7 + 3) % COLUMN]; \
  s->same_##T = in->of_##T[group];
  EACH_TYPE(START)
}

#ifdef __HIP__
INLINE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

#define PHASE(name, n) name##_##n(&s, in, &lds), out[n] = s.hash, barrier();
#define PROGRAM(name)                                                                             \
  extern "C" __attribute__((global)) void name(const Input* __restrict in, u32* __restrict out) { \
    __attribute__((shared)) Shared lds;                                                           \
    State s;                                                                                      \
    start(&s, in, __builtin_amdgcn_workitem_id_x(), __builtin_amdgcn_workgroup_id_x());           \
    out += (s.group * THREADS + s.thread) * RESULTS;                                              \
    PHASE(name, 0) PHASE(name, 1) PHASE(name, 2) PHASE(name, 3)                                   \
  }
#else
#include <stdio.h>

typedef void Phase(State*, const Input*, Shared*);

// Reads a program's input from stdin and writes its results to stdout.
static void run(Phase* const* phases) {
  static Input in;
  static Shared lds;
  static State s[THREADS];
  static u32 out[GROUPS][THREADS][RESULTS];
  if (fread(&in, sizeof in, 1, stdin) != 1) __builtin_trap();
  for (u32 group = 0; group < GROUPS; group++)
    for (u32 phase = 0; phase < RESULTS; phase++)
      for (u32 thread = 0; thread < THREADS; thread++) {
        if (phase == 0) start(&s[thread], &in, thread, group);
        phases[phase](&s[thread], &in, &lds);
        out[group][thread][phase] = s[thread].hash;
      }
  fwrite(out, sizeof out, 1, stdout);
}

#define PROGRAM(name) static Phase* const name[] = {name##_0, name##_1, name##_2, name##_3};
#endif
