// Max, min, average and sum pooling of channels-last tensors. docs/kernels.md describes the kernels.
#include "plain.hpp"

template <class Config>
__global__ void __launch_bounds__(km::pooling::Layout<Config>::threads) pool(km::PoolArgs args) {
  km::pooling::plain<Config>(args);
}
