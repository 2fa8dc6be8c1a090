#include "epilogue/writing.h"

#include <fmt/core.h>

#include <algorithm>

#include "numeric/types.h"

namespace stiletto::epilogue {

std::string text_of(Block block) {
  const auto side = [](std::int64_t length) { return length == Block::whole ? "None" : std::to_string(length); };
  return fmt::format("({}, {})", side(block.rows), side(block.columns));
}

std::string scale_arguments(DataType code_type, DataType scale_type, bool power_of_two) {
  return fmt::format("{}, scale_type={}{}", identifier_of(code_type), identifier_of(scale_type),
                     power_of_two ? ", power_of_two=True" : "");
}

std::string variable_prefix(const std::vector<std::string_view>& input_names) {
  std::string prefix = "t";
  const auto is_taken_by = [&](std::string_view name) {
    return name.starts_with(prefix) && name.find_first_not_of("0123456789", prefix.size()) == std::string_view::npos;
  };
  while (std::ranges::any_of(input_names, is_taken_by)) prefix += '_';
  return prefix;
}

}  // namespace stiletto::epilogue
