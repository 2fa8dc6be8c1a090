#include "files/arrangement.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "files/elements.h"
#include "numeric/codes.cuh"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/threads.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

using std::int64_t;

constexpr int64_t line_bytes = 16;

// What a result takes of one axis: the stored coordinate for each of its own.
using Picks = std::vector<int64_t>;

bool is_run(const Picks& picks) {
  return std::ranges::adjacent_find(picks, [](int64_t one, int64_t next) { return next != one + 1; }) == picks.end();
}

Picks picks_of(const Shard::Interval& interval, int64_t length, std::string_view axis, const Unpacked& tensor) {
  const int64_t end = interval.end.value_or(length);
  if (interval.begin < 0 || interval.begin > end || end > length)
    fail(Status::invalid_argument, "the shard has the {} {} to {}, but {} of shape {} has 0 to {}; stay within those",
         axis, interval.begin, end, in_quotes(tensor.name), to_string(tensor.shape), length);
  Picks picks(end - interval.begin);
  std::iota(picks.begin(), picks.end(), interval.begin);
  return picks;
}

// These two fill a line from its element `first` on.
template <int bits>
[[gnu::flatten]] void gather_narrow(const void* from, int64_t start, int64_t step, const Picks& columns, int64_t first,
                                    u8* line) {
  constexpr int per_byte = 8 / bits;
  const int64_t* const picks = columns.data();
  for (const int64_t count = std::ssize(columns); first < count; first += per_byte) {
    u64 byte = 0;
    for (int place = 0; place < per_byte && first + place < count; ++place)
      byte |= load_code(bits, from, start + picks[first + place] * step) << place * bits;
    line[first / per_byte] = static_cast<u8>(byte);
  }
}

void gather_line(int bits, const void* from, int64_t start, int64_t step, const Picks& columns, int64_t first,
                 u8* line) {
  switch (bits) {
    case 2: return gather_narrow<2>(from, start, step, columns, first, line);
    case 4: return gather_narrow<4>(from, start, step, columns, first, line);
    case 8: return gather_narrow<8>(from, start, step, columns, first, line);
    default:
      for (; first < std::ssize(columns); ++first)
        store_code(bits, line, first, load_code(bits, from, start + columns[first] * step));
  }
}

// Copies elements between matrices whose rows, in `to`, are contiguous and own their bytes. Flipping the sign bit turns
// an offset code into two's complement.
void gather(const TensorView& from, int64_t from_entry, const Picks& rows, const Picks& columns, const TensorView& to,
            int64_t to_entry, bool flips_sign = false) {
  const int bits = bits_of(from.type);
  const u8 signs = bits == 2 ? 0xAA : bits == 4 ? 0x88 : 0x80;
  const int64_t count = std::ssize(columns), step = from.strides[2], bytes = bytes_of(from.type, count);
  const int64_t in_whole_bytes = (step != 1 && count != 1) || !is_run(columns) ? 0 : bits < 8 ? count / 8 * 8 : count;
  constexpr int64_t band = 32;
  parallel_for(count == 0 ? 0 : divide_up(std::ssize(rows), band), [&](int64_t task) {
    for (int64_t row = task * band; row < std::min(std::ssize(rows), (task + 1) * band); ++row) {
      const int64_t start = from_entry * from.strides[0] + rows[row] * from.strides[1];
      const int64_t first_bit = (start + columns[0] * step) * bits, copied = first_bit % 8 == 0 ? in_whole_bytes : 0;
      u8* const line = static_cast<u8*>(to.data) + (to_entry * to.strides[0] + row * to.strides[1]) * bits / 8;
      std::memcpy(line, static_cast<const u8*>(from.data) + first_bit / 8, copied * bits / 8);
      gather_line(bits, from.data, start, step, columns, copied, line);
      if (flips_sign)
        for (u8& byte : std::span(line, bytes)) byte ^= signs;
    }
  });
}

// Along one axis: the stored block of each element of the result.
Picks blocks_of(const Picks& picks, int64_t side, const std::vector<int64_t>& groups = {}) {
  Picks blocks;
  for (const int64_t pick : picks) blocks.push_back(groups.empty() ? pick / side : groups[pick]);
  return blocks;
}

// The largest divisor of `side` at whose multiples alone the block changes.
int64_t refined(int64_t side, const Picks& blocks) {
  for (int64_t index = 1; index < std::ssize(blocks); ++index)
    if (blocks[index] != blocks[index - 1]) side = side == Block::whole ? index : std::gcd(side, index);
  return side;
}

// The stored block of each refined one.
Picks every(int64_t side, const Picks& blocks) {
  if (side == Block::whole) return {blocks.empty() ? 0 : blocks.front()};
  Picks picks(divide_up(std::ssize(blocks), side));
  for (int64_t index = 0; index < std::ssize(picks); ++index) picks[index] = blocks[index * side];
  return picks;
}

int64_t common_side(int64_t one, int64_t other) {
  return one == Block::whole ? other : other == Block::whole ? one : std::gcd(one, other);
}

std::string describe(const Unpacked& tensor) {
  const OperandView& parts = tensor.parts;
  std::string text = fmt::format("{}{}", name_of(parts.data.type), to_string(tensor.shape));
  if (parts.scales) text += fmt::format(" with {} scales", name_of(parts.scales->type));
  if (parts.zero_points) text += fmt::format(" and {} zero points", name_of(parts.zero_points->type));
  return parts.tensor_scale ? text + " and a tensor scale" : text;
}

class Arranger {
 public:
  Arranger(std::span<const Unpacked> tensors, const Shard& shard, bool stacks)
      : tensors_(tensors), first_(tensors.front()), stacks_(stacks) {
    for (const Unpacked& tensor : tensors)
      if (describe(tensor) != describe(first_))
        fail(Status::invalid_argument, "{} is {}, but {} is {}; stack only tensors of one shape and format",
             in_quotes(tensor.name), describe(tensor), in_quotes(first_.name), describe(first_));
    pick(shard);
    if (first_.parts.scales) choose_order_and_block();
  }

  CheckpointTensor arrange() {
    OperandView result = with_own_shape(codes());
    if (first_.parts.scales) {
      result.block = block_;
      result.scales = with_own_shape(per_block(&OperandView::scales));
    }
    if (first_.parts.zero_points) result.zero_points = with_own_shape(per_block(&OperandView::zero_points));
    if (first_.parts.tensor_scale) result.tensor_scale = with_own_shape(tensor_scales());
    if (is_reordered_) result.order = with_own_shape(orders());
    return {result, owners_};
  }

 private:
  void pick(const Shard& shard) {
    const Extents& shape = first_.parts.data.shape;
    const int rank = first_.shape.rank();
    const auto along = [&](bool exists, const Shard::Interval& interval, int64_t length, std::string_view axis) {
      if (!exists && (interval.begin != 0 || interval.end))
        fail(Status::invalid_argument, "the shard cuts {}, but {} of shape {} has no such axis; leave them whole", axis,
             in_quotes(first_.name), to_string(first_.shape));
      return picks_of(interval, length, axis, first_);
    };
    entries_ = along(rank == 3, shard.entries, shape[0], "entries");
    rows_ = along(rank > 0, shard.rows, rank == 1 ? shape[2] : shape[1], "rows");
    columns_ = along(rank > 1, shard.columns, rank == 1 ? 1 : shape[2], "columns");
    if (rank == 1) std::swap(rows_, columns_);
  }

  // In the order of the result.
  Picks columns_of(const Unpacked& tensor) const {
    Picks columns = columns_;
    if (is_reordered_ && !tensor.groups.empty())
      std::ranges::stable_sort(columns, {}, [&](int64_t each) { return tensor.groups[each]; });
    return columns;
  }

  Picks column_blocks(const Unpacked& tensor) const {
    return blocks_of(columns_of(tensor), tensor.parts.block.columns, tensor.groups);
  }
  Picks row_blocks(const Unpacked& tensor) const { return blocks_of(rows_, tensor.parts.block.rows); }

  void choose_order_and_block() {
    is_reordered_ = std::ranges::any_of(tensors_, [&](const Unpacked& tensor) {
      return !std::ranges::is_sorted(blocks_of(columns_, 1, tensor.groups));
    });
    Block block;
    for (const Unpacked& tensor : tensors_) {
      block.rows = common_side(block.rows, refined(tensor.parts.block.rows, row_blocks(tensor)));
      block.columns = common_side(block.columns, refined(tensor.parts.block.columns, column_blocks(tensor)));
    }
    block_ = block;
    if (block.columns == 1) is_reordered_ = false;  // Each column has scales of its own, wherever it lies.
  }

  TensorView allocate(DataType type, int64_t entries, int64_t lines, int64_t length, int64_t alignment = line_bytes) {
    const int64_t pitch = round_up(length, 8 * alignment / std::gcd(8 * alignment, int64_t{bits_of(type)}));
    const auto tensor = std::make_shared<const Tensor>(type, Extents{entries, lines, pitch});
    owners_->push_back(tensor);
    TensorView view = *tensor;
    if (pitch != length && view.data != nullptr) std::memset(view.data, 0, byte_span(view).size());
    view.shape[2] = length;
    return view;
  }

  int64_t entry_count() const { return std::ssize(tensors_) * std::ssize(entries_); }

  // Calls visit(tensor, its entry, the result's entry).
  template <class Visit>
  void for_each_entry(const Visit& visit) const {
    int64_t own = 0;
    for (const Unpacked& tensor : tensors_)
      for (const int64_t entry : entries_) visit(tensor, entry, own++);
  }

  // Nothing if they are not, as they lie, what a copy would be.
  std::optional<TensorView> codes_in_place() {
    TensorView view = first_.parts.data;
    const int64_t bits = bits_of(view.type), rows = std::ssize(rows_), lines = entry_count() * rows;
    const bool is_one_piece = std::ssize(columns_) == view.shape[2] && view.shape[2] == view.strides[1] &&
                              (rows == view.shape[1] || entry_count() == 1);
    if (tensors_.size() > 1 || first_.is_offset || is_reordered_ || !is_one_piece || lines == 0 ||
        view.strides[1] * bits % (lines > 1 && first_.parts.scales ? 8 * line_bytes : 8) != 0)
      return std::nullopt;
    view.data = static_cast<u8*>(view.data) + (entries_[0] * view.strides[0] + rows_[0] * view.strides[1]) * bits / 8;
    view.shape = {entry_count(), rows, view.shape[2]};
    // A part of a repacked weight would keep all of it alive.
    if (view.shape != first_.parts.data.shape && !first_.is_mapped) return std::nullopt;
    owners_->push_back(first_.owners.front());
    return view;
  }

  TensorView codes() {
    if (const std::optional<TensorView> view = codes_in_place()) return *view;
    // Plain tensors, such as biases, are expected without gaps.
    const TensorView codes = allocate(first_.parts.data.type, entry_count(), std::ssize(rows_), std::ssize(columns_),
                                      first_.parts.scales ? line_bytes : 1);
    for_each_entry([&](const Unpacked& tensor, int64_t entry, int64_t own) {
      gather(tensor.parts.data, entry, rows_, columns_of(tensor), codes, own, tensor.is_offset);
    });
    return codes;
  }

  TensorView per_block(std::optional<TensorView> OperandView::* part) {
    const TensorView lines =
        allocate((first_.parts.*part)->type, entry_count(), std::ssize(every(block_.columns, columns_)),
                 std::ssize(every(block_.rows, rows_)));
    for_each_entry([&](const Unpacked& tensor, int64_t entry, int64_t own) {
      gather((tensor.parts.*part)->transposed(), entry, every(block_.columns, column_blocks(tensor)),
             every(block_.rows, row_blocks(tensor)), lines, own);
    });
    return lines.transposed();
  }

  TensorView tensor_scales() {
    const TensorView factors = allocate(DataType::f32, entry_count(), 1, 1, sizeof(float));
    for_each_entry([&](const Unpacked& tensor, int64_t entry, int64_t own) {
      gather(*tensor.parts.tensor_scale, entry, {0}, {0}, factors, own);
    });
    return factors;
  }

  TensorView orders() {
    const int64_t count = std::ssize(columns_);
    const TensorView places = allocate(DataType::s32, entry_count(), 1, count);
    for_each_entry([&](const Unpacked& tensor, int64_t /*entry*/, int64_t own) {
      int64_t index = own * places.strides[0];
      for (const int64_t column : columns_of(tensor))
        store_word(places.data, index++, static_cast<int>(column - columns_.front()));
    });
    return places;
  }

  // From [entries, rows, columns] back to the tensors' rank.
  TensorView with_own_shape(const TensorView& view) const {
    const int rank = first_.shape.rank();
    std::vector<int64_t> shape(first_.shape.begin(), first_.shape.end() - std::min(rank, 2));
    if (rank == 3) shape[0] = std::ssize(entries_);
    if (stacks_) shape.insert(shape.begin(), std::ssize(tensors_));
    std::vector<int64_t> strides(shape.size());
    for (int64_t axis = std::ssize(shape) - 1, stride = view.strides[0]; axis >= 0; stride *= shape[axis--])
      strides[axis] = stride;
    for (int axis = 3 - std::min(rank, 2); axis < 3; ++axis) {
      shape.push_back(view.shape[axis]);
      strides.push_back(view.strides[axis]);
    }
    return {view.data, view.type, Extents(shape), Extents(strides)};
  }

  std::span<const Unpacked> tensors_;
  const Unpacked& first_;
  bool stacks_;
  Picks entries_, rows_, columns_;
  Block block_;
  bool is_reordered_ = false;
  std::shared_ptr<std::vector<std::shared_ptr<const void>>> owners_ =
      std::make_shared<std::vector<std::shared_ptr<const void>>>();
};

}  // namespace

CheckpointTensor arrange(std::span<const Unpacked> tensors, const Shard& shard, bool stacks) {
  return Arranger(tensors, shard, stacks).arrange();
}

}  // namespace stiletto::files
