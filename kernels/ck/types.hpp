// CK's type for each dtype of a Config. Its fp8 and bf8 are those of the target, as ours are.
#pragma once

#include <ck_tile/core.hpp>

namespace km::ck {

template <class T>
using Type = Select<is_same<T, fp16>, ck_tile::fp16_t,
                    Select<is_same<T, bf16>, ck_tile::bf16_t,
                           Select<is_same<T, fp8_fnuz> || is_same<T, fp8_ocp>, ck_tile::fp8_t,
                                  Select<is_same<T, bf8_fnuz> || is_same<T, bf8_ocp>, ck_tile::bf8_t, T>>>>;

}  // namespace km::ck
