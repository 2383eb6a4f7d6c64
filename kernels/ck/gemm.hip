// Composable Kernel's ck_tile::GemmKernel, instantiated as CK's tile engine does it.
// matrix/_ops/gemm/host.py does what CK's host code does: it chooses among these kernels.
#if defined(__gfx950__) && !defined(CK_GFX950_SUPPORT)
#define CK_GFX950_SUPPORT  // as CK's CMake defines it
#endif

#include <ck_tile/core.hpp>
#include <ck_tile/ops/epilogue.hpp>
#include <ck_tile/ops/gemm.hpp>

#include "types.hpp"

namespace km::ck {

using ck_tile::sequence, ck_tile::TailNumber, ck_tile::tuple;
using ck_tile::tensor_layout::gemm::ColumnMajor, ck_tile::tensor_layout::gemm::RowMajor;

template <class C, class Problem>
using PipelineFor = Select<C::pipeline == "mem", ck_tile::GemmPipelineAgBgCrMem<Problem>,
                           Select<C::pipeline == "compv3", ck_tile::GemmPipelineAgBgCrCompV3<Problem>,
                                  ck_tile::GemmPipelineAgBgCrCompV4<Problem>>>;

// CShuffleEpilogueProblem's 17th argument, which is a memory operation or, in newer CK, the groups of waves.
struct Usual {
  constexpr operator ck_tile::memory_operation_enum() const { return ck_tile::memory_operation_enum::set; }
  constexpr operator ck_tile::index_t() const { return 1; }
};

// What all kernels of an instance share.
template <class C>
struct Parts {
  using In = Type<typename C::dtype>;
  using Out = Select<sizeof(In) == 1, ck_tile::fp16_t, In>;
  using LayoutA = Select<C::a_by_rows, RowMajor, ColumnMajor>;
  using LayoutB = Select<C::b_by_rows, RowMajor, ColumnMajor>;
  using Shape = ck_tile::TileGemmShape<sequence<C::tile_m, C::tile_n, C::tile_k>,
                                       sequence<C::warp_m, C::warp_n, C::warp_k>,
                                       sequence<C::warp_tile_m, C::warp_tile_n, C::warp_tile_k>>;
  using Traits = ck_tile::TileGemmUniversalTraits<C::pad_m, C::pad_n, C::pad_k, C::pipeline == "compv4",
                                                  LayoutA, LayoutB, RowMajor, false, false, C::persistent>;
  static constexpr auto scheduler = C::scheduler == "intrawave" ? ck_tile::GemmPipelineScheduler::Intrawave
                                                                : ck_tile::GemmPipelineScheduler::Interwave;
  using Product = ck_tile::UniversalGemmPipelineProblem<In, In, float, Shape, Traits, scheduler>;

  using PlainProblem = ck_tile::GemmPipelineProblem<In, In, float, Shape, Traits>;
  using Loop = Select<C::pipeline == "mem", ck_tile::BaseGemmPipelineAgBgCrMem<PlainProblem>,
                      Select<C::pipeline == "compv3", ck_tile::BaseGemmPipelineAgBgCrCompV3<PlainProblem>,
                             ck_tile::BaseGemmPipelineAgBgCrCompV4<PlainProblem>>>;

  using Identity = ck_tile::element_wise::PassThrough;
  using Shuffle = ck_tile::CShuffleEpilogueProblem<In, In, tuple<>, float, Out, tuple<>, RowMajor, Identity,
                                                   C::tile_m, C::tile_n, C::warp_m, C::warp_n, C::warp_tile_m,
                                                   C::warp_tile_n, C::warp_tile_k, false, Usual{}>;
  // The tile engine does not tell this one how to store.
  using Direct = ck_tile::DefaultGemm2DEpilogue<ck_tile::DefaultGemm2DEpilogueProblem<
      In, In, tuple<>, float, Out, tuple<>, RowMajor, Identity, C::tile_m, C::tile_n, C::pad_m, C::pad_n,
      C::warp_tile_m, C::warp_tile_n, C::warp_tile_k, false>>;
};

template <bool hot, TailNumber tail, bool split>
struct Choice {
  template <class Problem>
  struct For : Problem {
    static constexpr auto HasHotLoop = hot;
    static constexpr auto TailNum = tail;
    static constexpr auto MemoryOperation =
        split ? ck_tile::memory_operation_enum::atomic_add : ck_tile::memory_operation_enum::set;
  };
};

// What CK's host code chooses for `loops` tiles of K, with or without split-K. Newer CK leaves these choices
// to the kernel, so that all names of an instance are one kernel.
template <class C, int loops, bool split>
constexpr auto choose() {
  using Loop = typename Parts<C>::Loop;
  constexpr bool adds = split && requires { Parts<C>::Shuffle::MemoryOperation; };
  if constexpr (requires { Parts<C>::Product::HasHotLoop; }) {
    // Another version of CK must not be blamed for a launch that its own host code would not make.
    static_assert(loops < C::steady ||
                      (Loop::BlockHasHotloop(loops) &&
                       Loop::GetBlockLoopTailNum(loops) == Loop::GetBlockLoopTailNum(loops + C::period)),
                  "this version of CK chooses the hot loop and the tail by a rule that kernelmatrix lacks");
    return Choice<Loop::BlockHasHotloop(loops), Loop::GetBlockLoopTailNum(loops), adds>{};
  } else {
    return Choice<true, TailNumber::Full, adds>{};
  }
}

template <class C, int loops, bool split>
using Chosen = decltype(choose<C, loops, split>());

template <class C, class Choice>
struct Gemm {
  using P = Parts<C>;
  using Pipeline = PipelineFor<C, typename Choice::template For<typename P::Product>>;
  using Epilogue = Select<C::epilogue == "cshuffle",
                          ck_tile::CShuffleEpilogue<typename Choice::template For<typename P::Shuffle>>,
                          typename P::Direct>;
  using Kernel = ck_tile::GemmKernel<ck_tile::GemmSpatiallyLocalTilePartitioner<typename P::Shape, 8, 4>,
                                     Pipeline, Epilogue>;

  static_assert(Pipeline::GetVectorSizeA() == C::vector_a && Pipeline::GetVectorSizeB() == C::vector_b &&
                    Epilogue::GetVectorSizeC() == C::vector_c,
                "this version of CK chooses its vector sizes by a rule that kernelmatrix lacks");
};

}  // namespace km::ck

// As ck_tile::kentry. The members that newer CK has added to the argument keep their defaults.
template <class Config, class Choice>
__global__ void __launch_bounds__(Config::wave* Config::warp_m* Config::warp_n* Config::warp_k,
                                  Config::k_block_per_cu)
    gemm(const void* a, const void* b, void* c, int m, int n, int k, int stride_a, int stride_b, int stride_c,
         int split_k) {
  typename km::ck::Gemm<Config, Choice>::Kernel{}(ck_tile::UniversalGemmKernelArgs<1, 1, 0>{
      {a}, {b}, {}, c, m, n, k, {stride_a}, {stride_b}, {}, stride_c, split_k});
}

// Split-K adds to C, which CK's callers clear first. A workgroup takes a row.
__global__ void clear(short* c, int n, int stride) {
  for (int column = threadIdx.x; column < n; column += blockDim.x)
    c[km::int64(blockIdx.x) * stride + column] = 0;
}
