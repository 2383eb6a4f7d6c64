// What an access to memory costs: transactions, and LDS bank conflicts. docs/costs.md has the rules' sources.
#pragma once

#include "machine/transfer.h"

void add_costs(const Access&, km_step&);
