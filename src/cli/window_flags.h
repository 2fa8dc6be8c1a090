// The flags of `stiletto run` that only a convolution has.
#pragma once

#include <string>

#include "cli/command_line.h"
#include "stiletto/convolution.h"

namespace stiletto::cli {

struct WindowFlags {
  ConvKind kind = ConvKind::forward;
  ConvWindow window = {};
  Extents size = {};  // The spatial extents of a gradient.
  bool channels_last = false;
  bool operator==(const WindowFlags&) const = default;

  void add_to(CommandLine& line);
  // Lets one number stand for every axis, and checks what needs no file.
  void complete(int spatial_rank, const std::string& groups);

  // From the order of a file's axes to PyTorch's, and back. A matrix stays as it is.
  TensorView from_file(const TensorView& view) const;
  TensorView to_file(const TensorView& view) const;

  // Stands for a D that is yet to be allocated.
  TensorView placeholder() const;
};

}  // namespace stiletto::cli
