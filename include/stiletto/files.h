// Tensors in .npy, .safetensors and .csv (or .tsv) files; the extension decides. A location is a path or, for one
// tensor of a safetensors file, "PATH:NAME". Reading may leave the name out if the file holds one tensor; writing then
// uses "tensor". docs/files.md describes how each type is stored.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/quantize.h"
#include "stiletto/rounding.h"
#include "stiletto/tensor.h"

namespace stiletto {

// What is not set is found from the file. Where that would be a guess, reading throws and names the option.
struct CsvOptions {
  std::optional<std::int64_t> skip_rows = {};     // Lines at the top.
  std::optional<std::int64_t> skip_columns = {};  // At the left.
  std::optional<bool> decimal_comma = {};         // 1,5 rather than 1.5.
};

struct ReadOptions {
  // The result's type, to which values are rounded once. Bytes that a .npy file gives no type are taken to have this
  // one. By default the file's own; f64 or cf64 for CSV, and f32 for what is quantized.
  std::optional<DataType> type = {};
  ConversionOptions conversion = {};  // Into `type`.
  CsvOptions csv = {};
};

using Metadata = std::map<std::string, std::string>;

// Both give tensors on the host. The first dequantizes what is quantized, and the second throws for what is not.
Tensor read_tensor(std::string_view location, const ReadOptions& options = {});
Quantized read_quantized(std::string_view location);

// Writes a view, on any device, atomically. Only a safetensors file can hold scales and metadata; the tensors and keys
// of other names that it has already are kept.
void write_tensor(std::string_view location, const OperandView& tensor, const Metadata& metadata = {});

// Of a safetensors file, without the scales and keys that Stiletto added to describe a tensor.
std::vector<std::string> read_tensor_names(std::string_view path);
Metadata read_metadata(std::string_view path);

}  // namespace stiletto
