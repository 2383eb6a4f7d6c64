// Max, min, average and sum pooling of channels-last tensors. docs/pooling.md names the variants.
#include "essential.hpp"
#include "patch.hpp"
#include "plain.hpp"
#include "split.hpp"

// How many workgroups must fit one Hopper multiprocessor. Once told, ptxas spends the registers that this
// leaves on early loads; with 0 it saves registers instead.
template <class Config>
inline constexpr int resident_blocks =
    Config::variant == "plain"   ? 0
    : Config::variant == "patch" ? 1
                                 : 1024 / km::pooling::Layout<Config>::threads;

template <class Config>
__global__ km::VoidIf<Config::cluster == 1> __launch_bounds__(km::pooling::Layout<Config>::threads,
                                                              resident_blocks<Config>)
    pool(km::PoolArgs args) {
  if constexpr (Config::variant == "plain") {
    km::pooling::plain<Config>(args);
  } else if constexpr (Config::variant == "patch") {
    km::pooling::patch<Config>(args);
  } else {
    km::pooling::split<Config>(args);
  }
}

template <class Config>
__global__ void __launch_bounds__(km::pooling::Layout<Config>::threads, resident_blocks<Config>)
    pool_parts(km::pooling::Partial<Config>* partials, km::PoolArgs args) {
  km::pooling::Split<Config>{args, partials}.run();
}

template <class Config>
__global__ void __launch_bounds__(Config::wave, 0)
    pool_merge(km::pooling::Partial<Config>* partials, km::PoolArgs args) {
  km::pooling::Split<Config>{args, partials}.merge_partials();
}

#ifdef __CUDACC__
// The attribute has no value that means "no cluster", so it needs a kernel of its own.
template <class Config>
__global__ km::VoidIf<Config::cluster != 1> __launch_bounds__(km::pooling::Layout<Config>::threads,
                                                              resident_blocks<Config>)
    __cluster_dims__(Config::cluster, 1, 1) pool(km::PoolArgs args) {
  km::pooling::split<Config>(args);
}
#endif
