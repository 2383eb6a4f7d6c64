// Like a GPU's, the generator is a seed and an offset, which libraries read for their own Philox kernels.
// PyTorch's operations draw the CPU's numbers, from a seed that is made of the two.
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>

#include <cstring>

#include "device.h"

namespace km {
namespace {

struct GeneratorImpl final : c10::GeneratorImpl {
  struct State {
    uint64_t seed = c10::default_rng_seed_val, offset = 0;
  } state;

  GeneratorImpl() : c10::GeneratorImpl(kGpu, c10::DispatchKeySet(c10::DispatchKey::CUDA)) {}

  void set_current_seed(uint64_t seed) override { state = {seed, 0}; }
  uint64_t current_seed() const override { return state.seed; }
  uint64_t seed() override { return (state = {c10::detail::getNonDeterministicRandom(true), 0}).seed; }
  uint64_t get_offset() const override { return state.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state.offset = offset;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state || bytes.numel() == sizeof state.seed,
                "RNG state is wrong size");
    memcpy(&(state = {}), bytes.data(), bytes.numel());
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, c10::kByte);
    memcpy(bytes.data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }

  GeneratorImpl* clone_impl() const override {
    auto* const clone = new GeneratorImpl;
    clone->state = state;
    return clone;
  }

  // Gives the state before.
  State advance(uint64_t steps) {
    return std::exchange(state, {state.seed, state.offset + (steps + 3) / 4 * 4});
  }
};

at::Generator the_default = new_generator();

}  // namespace

at::Generator new_generator() { return at::make_generator<GeneratorImpl>(); }
const at::Generator& default_generator() { return the_default; }

at::Generator host_generator_from(const at::Generator& generator) {
  const std::lock_guard lock(generator.unsafeGetGeneratorImpl()->mutex_);
  const auto [seed, offset] = generator.get<GeneratorImpl>()->advance(4);
  // The CPU's generator takes only 32 bits.
  constexpr uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  const uint64_t mixed = (seed + 1) * kOdd + offset;
  return at::detail::createCPUGenerator((mixed ^ mixed >> 29) * kOdd >> 32);
}

extern "C" EXPORTED void km_torch_set_default_generator(c10::GeneratorImpl* generator) {
  the_default = at::Generator(c10::intrusive_ptr<c10::GeneratorImpl>::reclaim_copy(generator));
}

}  // namespace km
