// Launches the kernel of table.hip that its argument names.
#include <string.h>

#include "table.hip"

int main(int, char** words) {
  float* y;
  hipMalloc(&y, 4096);
  hipMemset(y, 0, 4096);
#define LAUNCH(name) \
  if (!strcmp(words[1], #name)) name<<<400, 128>>>(y);
#define EITHER(row) LAUNCH(row##_faulty) LAUNCH(row##_right)
  EACH_ROW(EITHER)
  hipDeviceSynchronize();
}
