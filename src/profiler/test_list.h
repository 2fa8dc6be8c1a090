// The file of --testlist-file: a header of arguments, then rows that start with a kernel's name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/arguments.h"
#include "profiler/names/kernel_pattern.h"
#include "profiler/spreadsheet.h"

namespace stiletto::profiler {

struct TestList {
  struct Test {
    KernelPattern kernel;
    GivenArguments arguments;
  };

  TestList(std::string_view path, Warnings& warnings);

  Spreadsheet sheet;  // Paths among the arguments point into it.
  std::vector<Test> tests;
};

}  // namespace stiletto::profiler
