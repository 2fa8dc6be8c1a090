#include "problem/aliasing.h"

#include <algorithm>
#include <utility>

#include "problem/axes.h"
#include "problem/images.h"
#include "runtime/fail.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

const char* verb_for(Overlap found) { return found == Overlap::yes ? "overlaps" : "may overlap"; }

// With the axis counted from the end.
Interleave interleave_of(const TensorView& view) {
  return view.interleave.group == 1 ? Interleave{}
                                    : Interleave{view.interleave.axis - view.shape.rank(), view.interleave.group};
}

bool have_same_axes(const TensorView& first, const TensorView& second) {
  if (std::max(first.shape.rank(), second.shape.rank()) <= 3) return axes_of(first) == axes_of(second);
  return first.shape == second.shape && image_of(first, first.shape) == image_of(second, second.shape);
}

bool is_same_matrix(const TensorView& first, const TensorView& second) {
  return first.data == second.data && first.type == second.type && have_same_axes(first, second) &&
         interleave_of(first) == interleave_of(second);
}

bool are_alike(const Slot& d, const Slot& c) {
  return d.rows == c.rows && d.is_planar == c.is_planar && !c.has_pointers;
}

void check_apart_from_output(const Footprint& tensor, const Footprint& output, bool is_d) {
  if (tensor.end <= output.begin || output.end <= tensor.begin) return;
  const bool is_c_and_d = is_d && tensor.slot->role == Slot::Role::c;
  if (is_c_and_d && are_alike(*output.slot, *tensor.slot) && is_same_matrix(*tensor.view, *output.view)) return;
  const char* detail = is_c_and_d ? ", or to exactly c, with its address, type, shape and strides" : "";
  if (const Overlap found = overlap(*tensor.view, *output.view); found != Overlap::no)
    fail(Status::invalid_argument, "{} {} {}; write to other memory{}", output.slot->label, verb_for(found),
         tensor.slot->label, detail);
}

void check_apart_from_workspace(const Footprint& tensor, Workspace workspace) {
  const auto bytes = static_cast<std::int64_t>(std::min<std::size_t>(workspace.bytes, max_tensor_bytes));
  const auto begin = reinterpret_cast<std::intptr_t>(workspace.data);
  if (workspace.data == nullptr || tensor.end <= begin || begin + bytes <= tensor.begin) return;
  const TensorView scratch{workspace.data, DataType::u8, {bytes}, {1}, tensor.view->device};
  if (const Overlap found = overlap(*tensor.view, scratch); found != Overlap::no)
    fail(Status::invalid_argument, "the workspace {} {}; give it memory of its own", verb_for(found),
         tensor.slot->label);
}

}  // namespace

Footprint::Footprint(const Slot& of, const TensorView& given) : slot(&of), view(&given) {
  const ByteSpan span = byte_span(given);
  begin = reinterpret_cast<std::intptr_t>(given.data) + span.begin;
  end = reinterpret_cast<std::intptr_t>(given.data) + span.end;
}

void Aliasing::add(const Slot& slot, const TensorView& view, std::size_t piece) {
  const Footprint tensor(slot, view);
  for (std::size_t index = 0; index < outputs_.size(); ++index)
    check_apart_from_output(tensor, outputs_[index], may_be_c_ && index == piece);
  check_apart_from_workspace(tensor, workspace_);
  if (tensor.is_written()) outputs_.push_back(tensor);
  if (slot.role == Slot::Role::scatter || (slot.role == Slot::Role::output && slot.has_pointers)) may_be_c_ = false;
}

void Aliasing::add_pieces(const Slot& slot, std::vector<TensorView> pieces) {
  const std::vector<TensorView>& kept = pieces_.emplace_front(std::move(pieces));
  for (std::size_t piece = 0; piece < kept.size(); ++piece) add(slot, kept[piece], piece);
}

void check_calls_apart(std::span<Claim> claims) {
  const auto check = [](const Claim& writer, const Claim& other) {
    if (writer.call == other.call) return;
    if (const Overlap found = overlap(*writer.footprint.view, *other.footprint.view); found != Overlap::no)
      fail(Status::invalid_argument,
           "gemm: {} of product {} {} {} of product {}; write to other memory, or make two calls",
           writer.footprint.slot->label, writer.call, verb_for(found), other.footprint.slot->label, other.call);
  };
  // A sweep up through memory, which keeps the claims whose spans it is within.
  std::ranges::sort(claims, {}, [](const Claim& claim) { return claim.footprint.begin; });
  std::vector<const Claim*> written, read;
  for (const Claim& claim : claims) {
    const auto is_behind = [&](const Claim* open) { return open->footprint.end <= claim.footprint.begin; };
    std::erase_if(written, is_behind);
    for (const Claim* writer : written) check(*writer, claim);
    if (claim.footprint.is_written()) {
      std::erase_if(read, is_behind);
      for (const Claim* reader : read) check(claim, *reader);
    }
    (claim.footprint.is_written() ? written : read).push_back(&claim);
  }
}

}  // namespace stiletto
