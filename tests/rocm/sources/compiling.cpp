// `compiling PART` uses hiprtc.
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <string>
#include <vector>

#include "../../programs/sources/expect.h"

using Words = std::vector<const char*>;

hiprtcProgram program;

std::string text_from(auto get_size, auto get) {
  size_t size;
  EXPECT(!get_size(program, &size));
  std::string text(size, 0);
  EXPECT(!get(program, text.data()));
  return text;
}

hiprtcResult compile(const char* source, Words options = {}, Words expressions = {}) {
  const char *header = "constexpr int kFromHeader = 30;", *name = "deep/given.h";
  EXPECT(!hiprtcCreateProgram(&program, source, "a \"quoted\" name.hip", 1, &header, &name));
  for (const char* expression : expressions) EXPECT(!hiprtcAddNameExpression(program, expression));
  return hiprtcCompileProgram(program, options.size(), options.data());
}

int result_of(const void* code, const char* kernel, int threads = 1) {
  hipModule_t module;
  hipFunction_t function;
  int *to, result = 0;
  void* arguments[] = {&to};
  OK(hipMalloc(&to, sizeof *to));
  OK(hipModuleLoadData(&module, code));
  OK(hipModuleGetFunction(&function, module, kernel));
  OK(hipModuleLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr));
  hipMemcpy(&result, to, sizeof result, hipMemcpyDeviceToHost);
  return result;
}

std::string code() { return text_from(hiprtcGetCodeSize, hiprtcGetCode); }

void names(int threads) {
  const char* const source = R"(#include "deep/given.h"
    namespace in { template <int N> __global__ void set(int* to) {
      to[threadIdx.x] = N + kFromHeader + GIVEN + __half2float(__float2half(sqrtf(*to = 4))); } }
    __device__ uint32_t variable;)";
  const char* lowered;
  EXPECT(!compile(source, {"-DGIVEN=3"}, {"in::set<3 + 4>", "&variable"}));
  EXPECT(hiprtcGetLoweredName(program, "other", &lowered) == HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID);
  EXPECT(!hiprtcGetLoweredName(program, "&variable", &lowered) && lowered == std::string("variable"));
  EXPECT(!hiprtcGetLoweredName(program, "in::set<3 + 4>", &lowered));
  EXPECT(result_of(code().data(), lowered, threads) == 42);
  EXPECT(!hiprtcDestroyProgram(&program));
}

void link() {
  hiprtcLinkState state;
  EXPECT(!hiprtcLinkCreate(0, nullptr, nullptr, &state));
  for (const char* source : {"__device__ int f(); extern \"C\" __global__ void k(int* to) { *to = f(); }",
                             "__device__ int f() { return 42 + threadIdx.x; }"}) {
    EXPECT(!compile(source, {"-fgpu-rdc"}));
    std::string bitcode = text_from(hiprtcGetBitcodeSize, hiprtcGetBitcode);
    EXPECT(!hiprtcLinkAddData(state, HIPRTC_JIT_INPUT_LLVM_BITCODE, bitcode.data(), bitcode.size(), "", 0,
                              nullptr, nullptr));
  }
  void* linked;
  size_t size;
  EXPECT(!hiprtcLinkComplete(state, &linked, &size) && result_of(linked, "k") == 42);
}

int main(int, char** words) {
  const std::string part = words[1];
  if (part == "names") names(1);
  if (part == "overrun") names(2);
  if (part == "link") link();
  if (part == "source") {
    const bool failed = compile(words[2], {"-I."});
    printf("%s\n", failed ? text_from(hiprtcGetProgramLogSize, hiprtcGetProgramLog).c_str()
                          : std::to_string(result_of(code().data(), "k")).c_str());
  }
}
