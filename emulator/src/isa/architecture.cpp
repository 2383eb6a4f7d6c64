#include "isa/architecture.h"

#include "isa/cdna/decode.h"

// The cards are one die of an MI250X, an MI300X and an MI355X.
constexpr Architecture kArchitectures[] = {
    {
        .name = "gfx90a",
        .version = {9, 0, 10},
        .target = kGfx90a,
        .instructions = &kCdnaInstructions,
        .wave_lanes = 64,
        .dies = 1,
        .engines_per_die = 8,
        .compute_units = 110,
        .simds = 4,
        .waves_per_simd = 8,
        .registers_per_simd = 512,
        .lds_bytes = 64 << 10,
        .lds_granule = 512,
        .l2_bytes = 8 << 20,
        .memory_gib = 64,
        .max_vmem_loads = 63,
        .max_lds_loads = 15,
        .matrix_rounding = MatrixRounding::PairwiseFlushed,
        .flushes_dot_products = true,
        .flushes_float_atomics = true,
    },
    {
        .name = "gfx942",
        .version = {9, 4, 2},
        .target = kGfx942,
        .instructions = &kCdnaInstructions,
        .wave_lanes = 64,
        .dies = 8,
        .engines_per_die = 4,
        .compute_units = 304,
        .simds = 4,
        .waves_per_simd = 8,
        .registers_per_simd = 512,
        .lds_bytes = 64 << 10,
        .lds_granule = 512,
        .l2_bytes = 4 << 20,
        .memory_gib = 192,
        .max_vmem_loads = 63,
        .max_lds_loads = 15,
        .matrix_rounding = MatrixRounding::Aligned,
        .architected_scratch = true,
        .scoped_caches = true,
    },
    {
        .name = "gfx950",
        .version = {9, 5, 0},
        .target = kGfx950,
        .instructions = &kCdnaInstructions,
        .wave_lanes = 64,
        .dies = 8,
        .engines_per_die = 4,
        .compute_units = 256,
        .simds = 4,
        .waves_per_simd = 8,
        .registers_per_simd = 512,
        .lds_bytes = 160 << 10,
        .lds_granule = 1280,
        .l2_bytes = 4 << 20,
        .memory_gib = 288,
        .max_vmem_loads = 63,
        .max_lds_loads = 15,
        .matrix_rounding = MatrixRounding::Aligned,
        .ocp_floats = true,
        .architected_scratch = true,
        .scoped_caches = true,
        .wide_loads_to_lds = true,
    },
};

const Architecture* find_architecture(const char* name) {
  for (const Architecture& architecture : kArchitectures)
    if (!strcmp(architecture.name, name)) return &architecture;
  return nullptr;
}
