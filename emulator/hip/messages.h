/* What the runtime says to the `kernelmatrix` process, whose server.py reads this file with cffi. */
#pragma once

#include "api/kernelmatrix.h"

/* Each with what follows its km_question, and then its answer if it gets one. */
typedef enum {
  KM_JOIN,  /* first of all, the id of the process's case. An empty answer */
  KM_HELLO, /* nothing. A km_hello */
  KM_LOAD, /* a km_bundle. A km_loaded, and unless that has an error, the segments, the memory and the formats
            */
  KM_SURVEY,    /* a km_bundle, in a process that ends with no launch. An empty answer */
  KM_SYMBOL,    /* a km_subject for the module, and a name. A km_segment, or nothing */
  KM_KERNEL,    /* the same. A km_function and each km_parameter, or nothing */
  KM_LAUNCHING, /* a km_running. Only an embedder answers, with km_limits */
  KM_LAUNCHED,  /* the same, and with KM_PROFILE the km_wave_limits and each km_step. If an embedder answers
                   anything, the fault that stopped it does not stick */
  KM_REPORT,  /* a km_told and four calls: this, the allocation's, the free's and the other's. An empty answer
               */
  KM_ACCEPTS, /* the same. A km_subject: 1 if a known fault accepts the report, which is sent again later */
  KM_REFUSED, /* the same, for a launch that HIP refuses. A km_subject for the refusal */
  KM_ERROR_READ, /* a km_subject for the refusal, whose error the program has read */
  KM_TIMED,      /* nothing: the program has asked for the time between events */
} km_topic;

typedef struct {
  uint32_t topic, size;
} km_question;

/* With an address it is no answer yet, but asks for `size` bytes of the process's memory. */
typedef struct {
  uint64_t address, size;
} km_answer;

/* The server numbers modules, kernels and refusals. */
typedef struct {
  int32_t number;
} km_subject;

typedef struct {
  int32_t kernel, queue;
  uint64_t instructions; /* these two once it has ended */
  bool was_stopped;
} km_running;

/* Of every launch. */
typedef struct {
  uint32_t flags;
  bool has_known_faults;
  double seconds;
  uint64_t budget; /* the instructions that are left */
} km_limits;

typedef struct {
  km_limits limits;
  km_card card;
} km_hello;

typedef struct {
  uint64_t start, most_bytes, module_address;
  bool has_xnack;
} km_bundle;

typedef struct {
  int32_t error, number, kernel_count;
  km_image image;
} km_loaded;

typedef struct {
  km_kernel kernel;
  int32_t number;
  uint32_t registers, lds, scratch, wave_lanes;
  bool whole_workgroups; /* it was compiled for grids that its workgroup divides */
} km_function;

typedef struct {
  uint32_t offset, size;
} km_parameter;

typedef struct {
  km_report report;
  int32_t kernel, other_kernel; /* -1 if none. The second is of a race between streams */
  bool returns_error; /* of a refusal: the program made the call itself, where `<<<...>>>` drops the result */
} km_told;
