// Sums x into `total` by way of a workspace. Args ends in four bytes of padding.
struct Args {
  const int* x;
  int* total;
  int* workspace;
  int n;
};

template <class Config>
__global__ void total(Args args) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= args.n) return;
  args.workspace[i] = Config::Sign == "Minus" ? -args.x[i] : args.x[i];
  atomicAdd(args.total, args.workspace[i]);
}
