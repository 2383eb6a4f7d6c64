// Composable Kernel's ck_tile::PoolKernel, instantiated as CK's tile engine does it.
// matrix/_ops/pool/ck/operation.py packs the argument.
#include <ck_tile/ops/pooling.hpp>

#include "types.hpp"

// Not every version of CK has it. Without it, min is unsupported and never compiled.
namespace ck_tile::ReduceOp {
struct Min;
}

namespace km::ck {

using ck_tile::index_t, ck_tile::sequence, ck_tile::tuple;

template <class C>
using Shape = ck_tile::PoolShape<sequence<C::warp_m, C::warp_n>, sequence<C::block_m, C::block_n>,
                                 sequence<C::warp_tile_m, C::warp_tile_n>,
                                 sequence<C::thread_tile_m, C::thread_tile_n>>;

template <class C>
using Reduce = std::conditional_t<
    C::reduce_op == "max", ck_tile::ReduceOp::Max,
    std::conditional_t<C::reduce_op == "min", ck_tile::ReduceOp::Min, ck_tile::ReduceOp::Add>>;

template <class C>
using Kernel =
    ck_tile::PoolKernel<ck_tile::PoolProblem<Type<typename C::dtype>, Type<typename C::dtype>, float, index_t,
                                             Reduce<C>, C::output_index, C::propagate_nan, Shape<C>>>;

template <class C>
using Args = std::conditional_t<
    C::pooling_dim == "2d",
    ck_tile::PoolKernelArgs<tuple<index_t, index_t, index_t, index_t>, tuple<index_t, index_t>>,
    ck_tile::PoolKernelArgs<tuple<index_t, index_t, index_t, index_t, index_t>,
                            tuple<index_t, index_t, index_t>>>;

}  // namespace km::ck

// ck_tile::kentry, under the name by which an instance's kernel is found.
template <class Config>
__global__ void __launch_bounds__(km::ck::Kernel<Config>::kBlockSize, 1) pool(km::ck::Args<Config> args) {
  km::ck::Kernel<Config>{}(args);
}
