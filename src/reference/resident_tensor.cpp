#include "reference/resident_tensor.h"

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::reference {
namespace {

// The stride along `axis`, counted from the end, of a view that is broadcast and then read up to `end`.
std::int64_t broadcast_stride(const TensorView& view, int axis, std::int64_t end) {
  if (view.shape.rank() < -axis || view.shape[axis] == 1) return 0;
  if (view.shape[axis] < end)
    fail(Status::invalid_argument,
         "reference: a tensor has length {} along axis {}, but the problem needs at least {}; pass the arguments that "
         "the operation ran with",
         view.shape[axis], axis, end);
  return view.strides[axis];
}

// Empty for a type of more than 16 bits.
std::span<const float> values_by_code(DataType type) {
  if (bits_of(type) > 16) return {};
  static std::mutex mutex;
  static std::map<DataType, std::vector<float>> tables;
  const std::scoped_lock lock(mutex);
  std::vector<float>& table = tables[type];
  while (table.size() < std::size_t{1} << bits_of(type))
    table.push_back(static_cast<float>(decode(type, table.size())));
  return table;
}

std::shared_ptr<void> copy_to(Device device, const void* data, Device home, std::size_t bytes) {
  std::shared_ptr<void> memory = allocate(device, bytes);
  copy_bytes(data, home, memory.get(), device, bytes);
  return memory;
}

void* moved(void* data, DataType type, std::int64_t elements) {
  return static_cast<std::byte*>(data) + elements * bits_of(type) / 8;
}

// Calls visit(piece, its place in `whole`) for each plain view that `view` is made of.
template <class Visit>
void for_each_piece(const TensorView& view, const Pieces& pieces, const TensorView& whole, Visit visit) {
  if (element_count(view.shape) == 0) return;
  const bool has_pointers = pieces.entries != nullptr;
  const bool is_planar = has_pointers ? pieces.imaginary_entries != nullptr : pieces.imaginary != nullptr;
  const bool is_cut = has_pointers && view.shape.rank() == 3;
  for (int part = 0; part < (is_planar ? 2 : 1); ++part) {
    std::vector<void*> addresses(is_cut ? view.shape[0] : 1, part == 0 ? view.data : pieces.imaginary);
    if (has_pointers)
      copy_bytes(static_cast<const void*>(part == 0 ? pieces.entries : pieces.imaginary_entries), view.device,
                 static_cast<void*>(addresses.data()), Device::host(), addresses.size() * sizeof(void*));
    for (std::int64_t entry = 0; entry < std::ssize(addresses); ++entry) {
      TensorView piece = view, place = whole;
      piece.data = addresses[entry];
      if (is_cut) {
        place.data = moved(place.data, place.type, entry * place.strides[0]);
        piece.shape[0] = place.shape[0] = 1;
      }
      if (is_planar) {
        piece.type = place.type = row_of(view.type).part_type;
        place.data = moved(place.data, place.type, part);
        for (int axis = 0; axis < place.shape.rank(); ++axis) place.strides[axis] *= 2;
      }
      visit(piece, place);
    }
  }
}

}  // namespace

ResidentTensor::ResidentTensor(const TensorView& view, const Extents& shape, const Pieces& pieces, Device device) {
  TensorView plain = view;
  if (pieces.imaginary != nullptr || pieces.entries != nullptr || view.interleave.group > 1) {
    Extents padded = view.shape;  // Entries must start on bytes.
    padded[-1] = round_up(padded[-1], 8);
    joined_ = Tensor(view.type, padded);
    plain = joined_;
    plain.shape = view.shape;
    join(view, pieces, plain);
  }

  const DataType part_type = row_of(view.type).part_type;
  const std::span<const float> table = values_by_code(part_type);
  strides_ = plain.strides;
  entry_stride_ = broadcast_stride(plain, -3, shape[0]);
  matrix_ = {.data = plain.data,
             .values_by_code = table.data(),
             .format = format_of(view.type),
             .parts = is_complex(view.type) ? 2 : 1,
             .row_stride = broadcast_stride(plain, -2, shape[1]),
             .column_stride = broadcast_stride(plain, -1, shape[2])};
  if (const ByteSpan span = byte_span(plain); plain.device != device && span.size() > 0) {
    copy_ = copy_to(device, static_cast<const std::byte*>(plain.data) + span.begin, plain.device, span.size());
    matrix_.data = static_cast<const std::byte*>(copy_.get()) - span.begin;
  }
  if (device.is_cuda() && !table.empty()) {
    table_ = copy_to(device, table.data(), Device::host(), table.size_bytes());
    matrix_.values_by_code = static_cast<const float*>(table_.get());
  }
}

void join(const TensorView& from, const Pieces& pieces, const TensorView& to) {
  for_each_piece(from, pieces, to, [](const TensorView& piece, const TensorView& place) { copy(piece, place); });
}

void spread(const TensorView& from, const TensorView& to, const Pieces& pieces) {
  for_each_piece(to, pieces, from, [](const TensorView& piece, const TensorView& place) { copy(place, piece); });
}

}  // namespace stiletto::reference
