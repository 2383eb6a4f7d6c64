template <class Config>
__global__ void misbehave(float* x, float* y, int n) {
  int i = km::block_id() * 64 + km::thread_id();
  if (i >= n) return;
  y[i] = x[i];
  if (i != 0) return;
  if (Config::fault == "after") y[n] = x[n];
  if (Config::fault == "before") y[-2] = 0;
  if (Config::fault == "input") x[5] = 100;
  if (Config::fault == "wild") y[1ll << 42] = 0;
  if (Config::fault == "aligned") y[0] += reinterpret_cast<km::uint64>(x) % 256;
  // Bounded, so that a shared GPU is soon free again whatever happens to the process.
  if (Config::fault == "hang")
    for (int step = 0; step < 40'000'000; ++step)
      *static_cast<volatile float*>(y) = *static_cast<volatile float*>(x);
}
