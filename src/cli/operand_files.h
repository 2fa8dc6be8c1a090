// Files as the tensors of an operation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command_line.h"
#include "stiletto/files.h"

namespace stiletto::cli {

// --a, --a-type, --a-transposed, --a-scales and --a-block, or the same for another name.
struct OperandFlags {
  std::string name;
  std::string file = {}, scales = {};
  std::optional<DataType> type = {};
  std::optional<Block> block = {};
  bool transposed = false;

  void add_to(CommandLine& line, std::string_view shape);
};

// Brings files to one device, and keeps the memory of the views that it gives.
class Loader {
 public:
  Loader(Device device, const CsvOptions& csv) : device_(device), csv_(csv) {}

  // CSV has no type of its own, and is f32 by default.
  TensorView tensor(const std::string& file, std::optional<DataType> type);
  OperandView operand(const OperandFlags& flags);
  // That of a convolution, which has so many axes.
  TensorView image(const OperandFlags& flags, int rank);

 private:
  TensorView place(const TensorView& view);
  OperandView quantized(const std::string& file);
  void add_scales(OperandView& operand, const OperandFlags& flags);

  Device device_;
  CsvOptions csv_;
  std::vector<Tensor> tensors_;
};

}  // namespace stiletto::cli
