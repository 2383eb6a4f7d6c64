// What the plain kernel reads of a Config. Instances that agree on it are one kernel, so a file compiles it
// once.
#pragma once

#include "layout.hpp"

namespace km::pooling {

enum class Reduction { max, min, avg, sum };

template <class T, Reduction Op, int Dims, bool Index, bool Nan, int Wave, int BlockM, int BlockN, int WarpM,
          int WarpN, int LanesM, int TileM, int TileN>
struct Plain {
  using dtype = T;
  static constexpr Name variant{"plain"}, pooling_dim{Dims == 3 ? "3d" : "2d"};
  static constexpr Name reduce_op{Op == Reduction::max   ? "max"
                                  : Op == Reduction::min ? "min"
                                  : Op == Reduction::avg ? "avg"
                                                         : "sum"};
  static constexpr bool output_index = Index, propagate_nan = Nan;
  static constexpr int wave = Wave, block_m = BlockM, block_n = BlockN, warp_m = WarpM, warp_n = WarpN;
  static constexpr int thread_tile_m = TileM, thread_tile_n = TileN, cluster = 1;
  static constexpr int warp_tile_m = LanesM * TileM, warp_tile_n = Wave / LanesM * TileN;
};

template <class Config>
inline constexpr Reduction reduction_of = Config::reduce_op == "max"   ? Reduction::max
                                          : Config::reduce_op == "min" ? Reduction::min
                                          : Config::reduce_op == "avg" ? Reduction::avg
                                                                       : Reduction::sum;

// A warp's tile counts only by how it lays out the lanes, and a sum passes on a NaN in any case.
template <class C>
using PlainOf = Plain<typename C::dtype, reduction_of<C>, C::pooling_dim == "3d" ? 3 : 2, C::output_index,
                      C::propagate_nan || reduction_of<C> >= Reduction::avg, C::wave, C::block_m, C::block_n,
                      C::warp_m, C::warp_n, Layout<C>::lanes_m, C::thread_tile_m, C::thread_tile_n>;

template <class Config>
using Essential = Select<Config::variant == "plain", PlainOf<Config>, Config>;

}  // namespace km::pooling
