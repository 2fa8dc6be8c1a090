#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "epilogue/parser.h"
#include "epilogue/soundness.h"
#include "support/errors.h"

namespace stiletto::epilogue {

inline GemmProblem problem_of(const std::string& text, Shape shape = {5, 24}) {
  return {.m = shape.rows,
          .n = shape.columns,
          .k = 3,
          .d = {DataType::f16},
          .epilogue = text,
          .inputs = inputs_mentioned_in(text)};
}

inline Graph graph_of(const std::string& text) { return parse(problem_of(text)); }

inline Graph graph_of(const std::string& text, const std::vector<EpilogueInput>& inputs) {
  GemmProblem problem = problem_of(text);
  problem.inputs = inputs;
  return parse(problem);
}

inline testing::AssertionResult is_refused(const std::string& text, std::initializer_list<std::string_view> phrases) {
  return fails_with(Status::invalid_argument, phrases, [&] { graph_of(text); });
}

inline testing::AssertionResult is_refused(const std::string& text, std::initializer_list<std::string_view> phrases,
                                           const std::vector<EpilogueInput>& inputs) {
  return fails_with(Status::invalid_argument, phrases, [&] { graph_of(text, inputs); });
}

}  // namespace stiletto::epilogue
