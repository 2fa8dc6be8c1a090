#include "cpu/groups.h"

#include <algorithm>

#include "numeric/codes.cuh"

namespace stiletto::cpu {
namespace {

std::int64_t element_of(const Storage& vector, const void* data, std::int64_t index) {
  const std::int64_t offset = index * vector.row_stride;
  return vector.type == DataType::s64 ? load_word<std::int64_t>(data, offset) : load_word<std::int32_t>(data, offset);
}

std::vector<Span> read_labels(const GroupTable& groups, const void* table, std::int64_t entries, std::int64_t extent) {
  std::vector<Span> spans;
  for (Range run; run.end() < extent;) {
    run = Range{0, extent}.piece(run.end(), groups.multiple);
    const std::int64_t label = element_of(groups.storage, table, run.first);
    if (label < 0 || label >= entries) continue;
    if (!spans.empty() && spans.back().entry == label && spans.back().range.end() == run.first) {
      spans.back().range.count += run.count;
    } else {
      spans.push_back({label, run});
    }
  }
  return spans;
}

}  // namespace

std::optional<std::int64_t> RowIndex::operator[](std::int64_t row) const {
  const std::int64_t named = element_of(map.storage, data, row);
  return named >= 0 && named < map.rows ? std::optional(named) : std::nullopt;
}

std::vector<Span> read_spans(const GroupTable& groups, const void* table, std::int64_t entries, std::int64_t extent) {
  if (groups.kind == Grouping::row_labels) return read_labels(groups, table, entries, extent);
  std::vector<Span> spans;
  for (std::int64_t entry = 0; entry < entries; ++entry) {
    const std::int64_t given = std::clamp<std::int64_t>(element_of(groups.storage, table, entry), 0, extent);
    const std::int64_t first = groups.kind == Grouping::row_counts || spans.empty() ? 0 : spans.back().range.end();
    spans.push_back({entry, Range::between(first, std::min(round_up(given, groups.multiple), extent))});
  }
  return spans;
}

std::int64_t even_part(std::int64_t length, std::int64_t limit, std::int64_t unit) {
  return length == 0 ? unit : round_up(divide_up(length, divide_up(length, limit)), unit);
}

Shelves::Shelves(const std::vector<Span>* spans, std::int64_t entries, std::int64_t rows, std::int64_t limit,
                 std::int64_t unit)
    : rows_(rows) {
  if (spans == nullptr) {
    height_ = even_part(rows, limit, unit);
    count_ = entries * divide_up(rows, height_);
    total_rows_ = entries * rows;
    return;
  }
  for (const auto& [entry, range] : *spans) {
    const std::int64_t height = even_part(range.count, limit, unit);
    for (std::int64_t first = range.first; first < range.end(); first += height)
      listed_.push_back({entry, range.piece(first, height), range.count <= height});
    height_ = std::max(height_, height);
    total_rows_ += range.count;
  }
  count_ = std::ssize(listed_);
}

Shelves::Shelf Shelves::operator[](std::int64_t index) const {
  if (!listed_.empty()) return listed_[index];
  const std::int64_t per_entry = divide_up(rows_, height_);
  return {index / per_entry, Range{0, rows_}.piece(index % per_entry * height_, height_), per_entry == 1};
}

}  // namespace stiletto::cpu
