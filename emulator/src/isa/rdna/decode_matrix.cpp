// WMMA and SWMMAC.
#include "isa/rdna/decode.h"

namespace rdna {

void Decoder::matrix() { refuse_if(true, "an opcode that the emulator does not know on this target"); }

}  // namespace rdna
