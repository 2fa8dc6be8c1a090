#include "files/sizes.h"

#include <optional>
#include <vector>

#include "files/elements.h"
#include "runtime/characters.h"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

constexpr std::string_view whole_axis = "all";

std::optional<std::vector<std::int64_t>> read_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  while (!text.empty()) {
    if (sizes.size() == Extents::max_rank) return std::nullopt;
    if (!sizes.empty()) text.remove_prefix(1);
    const std::string_view word = text.substr(0, text.find_first_of("x,"));
    text.remove_prefix(word.size());
    std::int64_t& size = sizes.emplace_back(Block::whole);
    if (word == whole_axis) continue;
    size = number_in<std::int64_t>(word).value_or(-1);
    if (size < 0) return std::nullopt;
  }
  return sizes;
}

}  // namespace

Extents parse_sizes(std::string_view text) {
  const auto sizes = read_sizes(text);
  if (!sizes) fail(Status::invalid_argument, "{} is not a shape; write one such as 3x5", in_quotes(text));
  return Extents(*sizes);
}

std::string format_sizes(const Extents& sizes) {
  std::string text;
  for (const std::int64_t size : sizes)
    text.append(text.empty() ? "" : "x").append(size == Block::whole ? std::string(whole_axis) : std::to_string(size));
  return text;
}

Block parse_block(std::string_view text) {
  if (text == "tensor") return Block::per_tensor();
  if (text == "row") return Block::per_row();
  if (text == "column") return Block::per_column();
  const auto sizes = read_sizes(text);
  if (!sizes || sizes->size() != 2 || sizes->front() == 0 || sizes->back() == 0)
    fail(Status::invalid_argument,
         "{} is not a block; write tensor, row, column, or positive ROWSxCOLUMNS such as 1x128 or 64xall",
         in_quotes(text));
  return {sizes->front(), sizes->back()};
}

std::string format_block(Block block) { return format_sizes({block.rows, block.columns}); }

}  // namespace stiletto::files
