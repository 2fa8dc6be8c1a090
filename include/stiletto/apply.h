#pragma once

#include <string_view>
#include <vector>

#include "stiletto/gemm.h"

namespace stiletto {

// Each field means what it does in GemmOptions.
struct ApplyOptions {
  Backend backend = Backend::automatic;
  int sm_limit = 0;
  bool pdl = true;
  Stream stream = nullptr;
};

// An epilogue without a product, on the device where the tensors live. On a GPU it queues the work and returns.
void apply(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
           const ApplyOptions& options = {});

}  // namespace stiletto
