#pragma once

#include <span>

#include "library/request.h"

namespace stiletto {

// `gemm` on a list, for a caller that has the request already. Its back end is not `automatic`.
void run_products(const Request& request, std::span<const GemmArguments> products, Stream stream);

}  // namespace stiletto
