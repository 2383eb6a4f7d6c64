// Fills the caches with other data by reading it. Writing would leave them dirty, and the timed kernel would
// pay for the write-back.
template <int threads, int loads>
__global__ void evict(km::Vector<unsigned, 4>* data) {
  data += km::uint64{km::block_id()} * threads * loads + km::thread_id();
  unsigned sum = 0;
  for (int load = 0; load < loads; ++load) {
    auto words = data[load * threads];
    for (unsigned word : words.at) sum += word;
  }
  // All but never true, which the compiler cannot know.
  if (sum == 0x9e3779b9) data->at[0] = sum;
}
