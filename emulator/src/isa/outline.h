// What each instruction says about the source line that it belongs to, for coverage.
#pragma once

#include "isa/architecture.h"

km_purpose purpose_of(const Inst&);
// As km_outline.
u64 outline(const Architecture&, const u8* code, u64 size, u64 offset, km_outline_entry*);
