// hipBLASLt's plain matrix product, for a library whose own kernels lie before and after one. The host
// computes it as work of the stream, like an operation of PyTorch, so it is no launch.
//
// A real hipBLASLt is never hidden: where there is none, emulator/rocm/auditor.cpp binds an import NAME to
// km_NAME here. The numbers are those of hipblaslt.h and of HIP's library_types.h.
#include "base/formats.h"
#include "embedding.h"
#include "streams.h"

namespace {

enum BlasStatus { kBlasSuccess = 0, kBlasInvalidValue = 3, kBlasFailed = 5, kBlasNotSupported = 7 };
enum ElementType : u32 { kF32 = 0, kF64 = 1, kF16 = 2, kI8 = 3, kI32 = 10, kBf16 = 14 };

// Stored by columns.
struct Layout {
  ElementType type;
  u64 rows, columns, leading;
  i32 batches = 1;
  u64 batch_stride = 0;
};

struct Description {
  ElementType scale_type;
  bool transposes[2] = {};
};

struct Heuristic {
  u8 algorithm[24];
  u64 workspace;
  BlasStatus status;
  f32 waves;
  i32 reserved[4];
};

Handles<Layout> layouts;
Handles<Description> descriptions;

BlasStatus lacks(const char* what) {
  km_call_absent(what, "libhipblaslt.so");
  return kBlasNotSupported;
}

// 0 for a type that we lack.
int size_of(ElementType type) {
  return type == kF64                    ? 8
         : type == kF32 || type == kI32  ? 4
         : type == kF16 || type == kBf16 ? 2
                                         : type == kI8;
}

f64 value_at(const void* place, ElementType type) {
  if (type == kF64) return peek<f64>(place);
  if (type == kF32) return peek<f32>(place);
  if (type == kF16) return f32(peek<f16>(place));
  if (type == kBf16) return peek<bf16>(place);
  return type == kI8 ? peek<i8>(place) : peek<i32>(place);
}

u64 bits_for(f64 value, ElementType type) {
  if (type == kF64) return bits_of(value);
  if (type == kF32) return bits_of(f32(value));
  if (type == kF16) return bits_of(f16(f32(value)));
  return type == kBf16 ? bf16::nearest(f32(value)).bits : u32(i64(value));
}

struct Matrix : Layout {
  u64 address;

  u64 column_at(int batch, u64 column) const {
    return address + (batch * batch_stride + column * leading) * size_of(type);
  }

  // Packs it by columns or, if `transposes`, by rows. What is not initialised reads as NaN, or as -1. False
  // after a report.
  bool load(int batch, bool transposes, std::vector<f64>& values) const {
    std::vector<u8> bytes(rows * size_of(type));
    values.resize(rows * columns);
    for (u64 column = 0; column < columns; ++column) {
      const u64 first = column_at(batch, column);
      if (km_touch(runtime.device, first, bytes.size(), false, 0xff)) return false;
      km_read(runtime.device, bytes.data(), first, bytes.size());
      for (u64 row = 0; row < rows; ++row)
        values[transposes ? row * columns + column : column * rows + row] =
            value_at(&bytes[row * size_of(type)], type);
    }
    return true;
  }

  bool store(int batch, const std::vector<f64>& values) const {
    std::vector<u8> bytes(rows * size_of(type));
    for (u64 column = 0; column < columns; ++column) {
      for (u64 row = 0; row < rows; ++row) {
        const u64 bits = bits_for(values[column * rows + row], type);
        memcpy(&bytes[row * size_of(type)], &bits, size_of(type));
      }
      if (km_write(runtime.device, column_at(batch, column), bytes.data(), bytes.size())) return false;
    }
    return true;
  }
};

// d = alpha * a * b + beta * c
struct Product : Description {
  f64 alpha, beta;
  Matrix a, b, c, d;

  u64 depth() const { return transposes[0] ? a.rows : a.columns; }

  bool is_valid() const {
    for (const Matrix* each : {&a, &b, &c, &d})
      if (i64(each->leading) < i64(each->rows) || (each->rows | each->columns) >> 31 ||
          each->batches != d.batches)
        return false;
    return (transposes[0] ? a.columns : a.rows) == d.rows &&
           (transposes[1] ? b.rows : b.columns) == d.columns &&
           (transposes[1] ? b.columns : b.rows) == depth() && c.rows == d.rows && c.columns == d.columns;
  }

  bool has_known_types() const {
    const bool are_integers = a.type == kI8 && d.type == kI32 && scale_type == kI32;
    const bool are_floats = a.type != kI8 && a.type != kI32 && (d.type == a.type || d.type == kF32) &&
                            scale_type == (a.type == kF64 ? kF64 : kF32);
    return size_of(a.type) && a.type == b.type && c.type == d.type && (are_integers || are_floats);
  }

  bool compute(int batch) const {
    const u64 m = d.rows, k = depth();
    std::vector<f64> left, right, result(m * d.columns);
    if (!a.load(batch, transposes[0], left) || !b.load(batch, transposes[1], right)) return false;
    if (beta && !c.load(batch, false, result)) return false;
    for (f64& each : result) each *= beta;
    for (u64 column = 0; column < d.columns; ++column)
      for (u64 step = 0; step < k; ++step) {
        const f64 factor = alpha * right[column * k + step];
        for (u64 row = 0; row < m; ++row) result[column * m + row] += left[step * m + row] * factor;
      }
    return d.store(batch, result);
  }

  static bool run(void* data) {
    const Product& product = *static_cast<Product*>(data);
    for (int batch = 0; batch < product.d.batches && !runtime.fault; ++batch) {
      if (product.compute(batch)) continue;
      send_reports();
      runtime.fault = kIllegalAddress;
    }
    return true;
  }
};

template <class T>
BlasStatus create(Handles<T>& table, T** handle, T value) {
  const Lock lock;
  if (!handle) return kBlasInvalidValue;
  *handle = table.add(value);
  return kBlasSuccess;
}

template <class T>
BlasStatus destroy(Handles<T>& table, const T* handle) {
  const Lock lock;
  if (!table.has(handle)) return kBlasInvalidValue;
  table.destroy(handle);
  return kBlasSuccess;
}

// For a handle that needs no state.
BlasStatus give_handle(void** handle) {
  return give<void*>(handle, &runtime) ? kBlasInvalidValue : kBlasSuccess;
}

}  // namespace

HIP_API BlasStatus km_hipblasLtCreate(void** handle) { return give_handle(handle); }
HIP_API BlasStatus km_hipblasLtDestroy(void*) { return kBlasSuccess; }
// bitsandbytes gives hipBLASLt one of these.
HIP_API BlasStatus km_rocblas_create_handle(void** handle) { return give_handle(handle); }

HIP_API BlasStatus km_hipblasLtMatmulPreferenceCreate(void** handle) { return give_handle(handle); }
HIP_API BlasStatus km_hipblasLtMatmulPreferenceDestroy(void*) { return kBlasSuccess; }
HIP_API BlasStatus km_hipblasLtMatmulPreferenceSetAttribute(void*, int, const void*, u64) {
  return kBlasSuccess;
}

HIP_API BlasStatus km_hipblasLtMatrixLayoutCreate(Layout** handle, ElementType type, u64 rows, u64 columns,
                                                  u64 leading) {
  return create(layouts, handle, {type, rows, columns, leading});
}

HIP_API BlasStatus km_hipblasLtMatrixLayoutDestroy(const Layout* handle) { return destroy(layouts, handle); }

HIP_API BlasStatus km_hipblasLtMatrixLayoutSetAttribute(Layout* layout, int attribute, const void* value,
                                                        u64 size) {
  enum { kBatchCount, kBatchStride };
  if (!layout || !value || size < (attribute == kBatchStride ? 8 : 4)) return kBlasInvalidValue;
  if (attribute == kBatchCount)
    layout->batches = peek<i32>(value);
  else if (attribute == kBatchStride)
    layout->batch_stride = peek<u64>(value);
  else
    return lacks("hipblasLtMatrixLayoutSetAttribute for more than batches");
  return kBlasSuccess;
}

HIP_API BlasStatus km_hipblasLtMatmulDescCreate(Description** handle, int, ElementType scale_type) {
  return create(descriptions, handle, {scale_type});
}

HIP_API BlasStatus km_hipblasLtMatmulDescDestroy(const Description* handle) {
  return destroy(descriptions, handle);
}

HIP_API BlasStatus km_hipblasLtMatmulDescSetAttribute(Description* description, u32 attribute,
                                                      const void* value, u64 size) {
  enum { kTransposeA, kTransposeB, kEpilogue, kNoEpilogue = 1, kNotTransposed = 111 };
  if (!description || !value || size < 4) return kBlasInvalidValue;
  if (attribute <= kTransposeB)
    description->transposes[attribute] = peek<i32>(value) != kNotTransposed;
  else if (attribute != kEpilogue || peek<i32>(value) != kNoEpilogue)
    return lacks("hipblasLtMatmulDescSetAttribute for more than transposes");
  return kBlasSuccess;
}

HIP_API BlasStatus km_hipblasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*,
                                                      int wanted, Heuristic* results, int* count) {
  if (wanted < 1 || !results || !count) return kBlasInvalidValue;
  *results = {};
  *count = 1;
  return kBlasSuccess;
}

// hipblaslt_ext::matmulIsAlgoSupported
HIP_API BlasStatus
is_supported(void*, void*, void*, void*, void*, void*, void*, void*, void*, u64* workspace) asm(
    "km__ZN13hipblaslt_ext21matmulIsAlgoSupportedEPvP27hipblasLtMatmulDescOpaque_tPKvP29"
    "hipblasLtMatrixLayoutOpaque_tS6_S4_S6_S6_R22_hipblasLtMatmulAlgo_tRm");
BlasStatus is_supported(void*, void*, void*, void*, void*, void*, void*, void*, void*, u64* workspace) {
  *workspace = 0;
  return kBlasSuccess;
}

HIP_API BlasStatus km_hipblasLtMatmul(void*, const Description* description, const void* alpha, u64 a,
                                      const Layout* of_a, u64 b, const Layout* of_b, const void* beta, u64 c,
                                      const Layout* of_c, u64 d, const Layout* of_d, const void*, void*, u64,
                                      Stream* stream) {
  if (!description || !alpha || !beta || !of_a || !of_b || !of_c || !of_d) return kBlasInvalidValue;
  auto product =
      std::make_unique<Product>(Product{*description, 0, 0, {*of_a, a}, {*of_b, b}, {*of_c, c}, {*of_d, d}});
  if (!product->has_known_types()) return lacks("hipblasLtMatmul for these types");
  if (!product->is_valid()) return kBlasInvalidValue;
  product->alpha = value_at(alpha, description->scale_type);
  product->beta = value_at(beta, description->scale_type);
  Product* const data = product.get();
  on_stream("hipblasLtMatmul", stream, [&](const Stream& found) {
    if (found.capture) (void)product.release();  // the graph may run it at any time
    return kSuccess;
  });
  return km_operate(stream, "hipblasLtMatmul", nullptr, 0, Product::run, data) ? kBlasFailed : kBlasSuccess;
}
