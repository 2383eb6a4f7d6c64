// As much of Thrust as c10::complex asks for in device code. Clang lets a kernel use std::complex.
#pragma once

#include <complex>

namespace thrust {

// PyTorch has overloads for both, so this is no alias.
template <class T>
struct complex : std::complex<T> {
  __host__ __device__ constexpr complex(T real = T(), T imaginary = T()) : std::complex<T>(real, imaginary) {}
  template <class U>
  __host__ __device__ constexpr complex(const std::complex<U>& other) : complex(other.real(), other.imag()) {}
};

using std::abs, std::arg, std::polar, std::exp, std::log, std::log10, std::pow, std::sqrt;
using std::sin, std::cos, std::tan, std::asin, std::acos, std::atan;
using std::sinh, std::cosh, std::tanh, std::asinh, std::acosh, std::atanh;

}  // namespace thrust
