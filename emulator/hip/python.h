// The Python that has embedded the runtime, if one has.
//
// Its callbacks need the GIL while the runtime is locked. So no thread may wait for that lock with the GIL in
// hand.
#pragma once

#include <vector>

#include "base/numbers.h"
#include "embedding.h"

// Null unless it is embedded now.
const km_embedder* embedder();
bool was_embedded();
// Puts the answer in the place of the question. False if Python cannot give one.
bool converse(u32 topic, std::vector<u8>& bytes);
bool python_says_stop();

// If this thread has the GIL, it lets go of that until `retake_gil`, which comes once the runtime is
// unlocked.
void release_gil();
void retake_gil();
