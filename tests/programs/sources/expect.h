#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(...)                                            \
  do {                                                         \
    if (!(__VA_ARGS__)) {                                      \
      printf("line %d: not so: %s\n", __LINE__, #__VA_ARGS__); \
      exit(2);                                                 \
    }                                                          \
  } while (false)

#define OK(...) EXPECT((__VA_ARGS__) == hipSuccess)
