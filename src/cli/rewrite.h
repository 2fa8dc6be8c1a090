// The way from one file to another that convert and quantize share.
#pragma once

#include <functional>
#include <string>
#include <variant>

#include "files/archive.h"
#include "stiletto/files.h"

namespace stiletto::cli {

struct Rewritten {
  std::variant<Tensor, Quantized> tensor;
  std::string summary;
};

struct Rewrite {
  std::string input, output;
  ReadOptions reading;
  std::function<Rewritten(const Tensor&)> change;
  // From one safetensors file to another, with no tensor named, these are changed and the others are copied.
  std::function<bool(const files::Archive&, const std::string& name)> is_wanted;
};

// Writes the output, with the input's name and metadata where it can hold them, and prints the summaries. Without an
// output, a plain result is printed as CSV.
void rewrite(const Rewrite& job);

}  // namespace stiletto::cli
