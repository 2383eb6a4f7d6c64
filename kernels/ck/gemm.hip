// Composable Kernel's ck_tile::GemmKernel, instantiated as CK's tile engine does it.
// matrix/_ops/gemm/host.py does what CK's host code does: it chooses among these kernels and packs the
// argument.
#if defined(__gfx950__) && !defined(CK_GFX950_SUPPORT)
#define CK_GFX950_SUPPORT  // as CK's CMake defines it
#endif

#include <ck_tile/core.hpp>
#include <ck_tile/ops/epilogue.hpp>
#include <ck_tile/ops/gemm.hpp>

#include "types.hpp"

namespace km::ck {

using ck_tile::sequence, ck_tile::tuple;
using ck_tile::tensor_layout::gemm::ColumnMajor, ck_tile::tensor_layout::gemm::RowMajor;

template <class C, class Problem>
using PipelineFor = Select<C::pipeline == "mem", ck_tile::GemmPipelineAgBgCrMem<Problem>,
                           Select<C::pipeline == "compv3", ck_tile::GemmPipelineAgBgCrCompV3<Problem>,
                                  ck_tile::GemmPipelineAgBgCrCompV4<Problem>>>;

// The kernel that CK's host code launches for `loops` tiles of K, with or without split-K.
template <class C, int loops, bool split>
struct Gemm {
  using In = Type<typename C::dtype>;
  using Out = Select<sizeof(In) == 1, ck_tile::fp16_t, In>;
  using LayoutA = Select<C::a_by_rows, RowMajor, ColumnMajor>;
  using LayoutB = Select<C::b_by_rows, RowMajor, ColumnMajor>;
  using Shape = ck_tile::TileGemmShape<sequence<C::tile_m, C::tile_n, C::tile_k>,
                                       sequence<C::warp_m, C::warp_n, C::warp_k>,
                                       sequence<C::warp_tile_m, C::warp_tile_n, C::warp_tile_k>>;
  using Traits = ck_tile::TileGemmUniversalTraits<C::pad_m, C::pad_n, C::pad_k, C::pipeline == "compv4",
                                                  LayoutA, LayoutB, RowMajor, false, false, C::persistent>;

  using PlainProblem = ck_tile::GemmPipelineProblem<In, In, float, Shape, Traits>;
  using Loop = Select<C::pipeline == "mem", ck_tile::BaseGemmPipelineAgBgCrMem<PlainProblem>,
                      Select<C::pipeline == "compv3", ck_tile::BaseGemmPipelineAgBgCrCompV3<PlainProblem>,
                             ck_tile::BaseGemmPipelineAgBgCrCompV4<PlainProblem>>>;
  static constexpr auto scheduler = C::scheduler == "intrawave" ? ck_tile::GemmPipelineScheduler::Intrawave
                                                                : ck_tile::GemmPipelineScheduler::Interwave;
  using Pipeline =
      PipelineFor<C, ck_tile::UniversalGemmPipelineProblem<In, In, float, Shape, Traits, scheduler,
                                                           Loop::BlockHasHotloop(loops),
                                                           Loop::GetBlockLoopTailNum(loops)>>;

  using Identity = ck_tile::element_wise::PassThrough;
  static constexpr auto store =
      split ? ck_tile::memory_operation_enum::atomic_add : ck_tile::memory_operation_enum::set;
  using Shuffled = ck_tile::CShuffleEpilogue<ck_tile::CShuffleEpilogueProblem<
      In, In, tuple<>, float, Out, tuple<>, RowMajor, Identity, C::tile_m, C::tile_n, C::warp_m, C::warp_n,
      C::warp_tile_m, C::warp_tile_n, C::warp_tile_k, false, store>>;
  // The tile engine does not tell this one how to store.
  using Direct = ck_tile::DefaultGemm2DEpilogue<ck_tile::DefaultGemm2DEpilogueProblem<
      In, In, tuple<>, float, Out, tuple<>, RowMajor, Identity, C::tile_m, C::tile_n, C::pad_m, C::pad_n,
      C::warp_tile_m, C::warp_tile_n, C::warp_tile_k, false>>;
  using Epilogue = Select<C::epilogue == "cshuffle", Shuffled, Direct>;

  using Kernel =
      ck_tile::GemmKernel<ck_tile::GemmSpatiallyLocalTilePartitioner<Shape, 8, 4>, Pipeline, Epilogue>;

  // Another version of CK must not be blamed for a launch that its own host code would not make.
  static_assert(Loop::PrefetchStages == C::stages && Loop::BlockHasHotloop(loops) == (loops > C::stages) &&
                    (loops <= C::stages ||
                     Loop::GetBlockLoopTailNum(loops) == Loop::GetBlockLoopTailNum(loops + C::period)),
                "this version of CK chooses the hot loop and the tail by a rule that kernelmatrix lacks");
  static_assert(Pipeline::GetVectorSizeA() == C::vector_a && Pipeline::GetVectorSizeB() == C::vector_b &&
                    Epilogue::GetVectorSizeC() == C::vector_c,
                "this version of CK chooses its vector sizes by a rule that kernelmatrix lacks");
};

using GemmArgs = ck_tile::UniversalGemmKernelArgs<1, 1, 0>;

}  // namespace km::ck

// ck_tile::kentry, under a name that a launch can spell.
template <class Config, int loops, bool split>
__global__ void __launch_bounds__(Config::wave* Config::warp_m* Config::warp_n* Config::warp_k,
                                  Config::k_block_per_cu) gemm(km::ck::GemmArgs args) {
  typename km::ck::Gemm<Config, loops, split>::Kernel{}(args);
}

// Split-K adds to C, which CK's callers clear first. A workgroup takes a row.
__global__ void clear(short* c, int n, int stride) {
  for (int column = threadIdx.x; column < n; column += blockDim.x)
    c[km::int64(blockIdx.x) * stride + column] = 0;
}
