// The flags that choose problems and kernels.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/kernel_filter.h"
#include "profiler/operations.h"
#include "profiler/sweep.h"
#include "profiler/text.h"

namespace stiletto::profiler {

enum class Explain { no, for_this_machine, for_h100 };

struct EpilogueOptions {
  std::string text;
  Words inputs;  // As --input has them, because their sizes follow from each problem's.
};

struct SelectionFlags {
  bool help = false, version = false;
  const OperationKind* operation = nullptr;  // Null: those that the patterns and the arguments call for.
  GivenArguments arguments;
  std::vector<Shape> shapes;
  EpilogueOptions epilogue;
  KernelFilter filter;
  bool has_kernels_file = false;
  std::string_view test_list_path;
  PlanOptions planning;
  Explain explain = Explain::no;
  std::string_view kernel_folder;
};

}  // namespace stiletto::profiler
