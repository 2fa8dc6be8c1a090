#pragma once

#include "reference/factor.cuh"

namespace stiletto::reference {

// Fills product.sums, on all cores. Everything that `product` points to is in host memory.
void sum_on_cpu(const PanelProduct& product);

}  // namespace stiletto::reference
