// float4, int2 and their kin, with make_float4 and arithmetic by element.
#pragma once

#include <type_traits>

#include "attributes.hpp"

namespace km::hip {

template <class T, int N>
struct Vector;

template <class T>
struct Vector<T, 1> {
  T x;
};
template <class T>
struct alignas(2 * sizeof(T)) Vector<T, 2> {
  T x, y;
};
template <class T>
struct Vector<T, 3> {
  T x, y, z;
};
template <class T>
struct alignas(4 * sizeof(T)) Vector<T, 4> {
  T x, y, z, w;
};

#define KM_BY_ELEMENT(op)                                                                   \
  template <class T, int N>                                                                 \
  KM_STAND_IN Vector<T, N>& operator op## = (Vector<T, N> & a, const Vector<T, N>& b) {     \
    a.x op## = b.x;                                                                         \
    if constexpr (N > 1) a.y op## = b.y;                                                    \
    if constexpr (N > 2) a.z op## = b.z;                                                    \
    if constexpr (N > 3) a.w op## = b.w;                                                    \
    return a;                                                                               \
  }                                                                                         \
  template <class T, int N>                                                                 \
  KM_STAND_IN Vector<T, N>& operator op## = (Vector<T, N> & a, std::type_identity_t<T> b) { \
    const Vector<T, 4> repeated{b, b, b, b};                                                \
    Vector<T, N> all;                                                                       \
    __builtin_memcpy(&all, &repeated, sizeof(all));                                         \
    return a op## = all;                                                                    \
  }                                                                                         \
  template <class T, int N, class B>                                                        \
  KM_STAND_IN Vector<T, N> operator op(Vector<T, N> a, const B& b) {                        \
    return a op## = b;                                                                      \
  }

KM_BY_ELEMENT(+)
KM_BY_ELEMENT(-)
KM_BY_ELEMENT(*)
KM_BY_ELEMENT(/)

}  // namespace km::hip

#define KM_VECTORS(name, T)                                             \
  using name##1 = km::hip::Vector<T, 1>;                                \
  using name##2 = km::hip::Vector<T, 2>;                                \
  using name##3 = km::hip::Vector<T, 3>;                                \
  using name##4 = km::hip::Vector<T, 4>;                                \
  constexpr name##1 make_##name##1(T x) { return {x}; }                 \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }

KM_VECTORS(char, signed char)
KM_VECTORS(uchar, unsigned char)
KM_VECTORS(short, short)
KM_VECTORS(ushort, unsigned short)
KM_VECTORS(int, int)
KM_VECTORS(uint, unsigned)
KM_VECTORS(long, long)
KM_VECTORS(ulong, unsigned long)
KM_VECTORS(longlong, long long)
KM_VECTORS(ulonglong, unsigned long long)
KM_VECTORS(float, float)
KM_VECTORS(double, double)

using uint = unsigned;
using ushort = unsigned short;
