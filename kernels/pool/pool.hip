// Max, min, average and sum pooling of channels-last tensors. docs/kernels.md describes the kernels.
#include "global.hpp"
#include "patch.hpp"
#include "plain.hpp"

template <class Config>
__global__ void __launch_bounds__(km::pooling::Layout<Config>::threads) pool(km::PoolArgs args) {
  if constexpr (Config::variant == "patch") {
    km::pooling::patch<Config>(args);
  } else if constexpr (Config::variant == "global") {
    km::pooling::global<Config>(args);
  } else {
    km::pooling::plain<Config>(args);
  }
}
