// The kernel `look` of waves.hip, for waves of 64 on a Radeon, which HIP's headers refuse to compile.
extern "C" __attribute__((global)) void look(int* seen) {
  const int thread = __builtin_amdgcn_workitem_id_x();
  const int voters = __builtin_popcountll(__builtin_amdgcn_ballot_w64(true));
  const int sum = __builtin_amdgcn_wave_reduce_add_u32(thread, 0);
  if (thread != 63) return;
  seen[0] = __builtin_amdgcn_wavefrontsize();
  seen[1] = voters;
  seen[2] = sum;
}
