#include "problem/aliasing.h"

#include <algorithm>

#include "problem/axes.h"
#include "runtime/fail.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

const char* verb_for(Overlap found) { return found == Overlap::yes ? "overlaps" : "may overlap"; }

bool is_same_matrix(const TensorView& first, const TensorView& second) {
  return first.data == second.data && first.type == second.type && axes_of(first) == axes_of(second);
}

void check_apart_from_output(const Footprint& tensor, const Footprint& output, bool is_d) {
  if (tensor.end <= output.begin || output.end <= tensor.begin) return;
  const bool is_c_and_d = is_d && tensor.slot->role == Slot::Role::c;
  if (is_c_and_d && output.slot->rows == tensor.slot->rows && is_same_matrix(*tensor.view, *output.view)) return;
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

void check_apart(const Footprint& tensor, std::span<const Footprint> outputs, Workspace workspace) {
  for (const Footprint& output : outputs) check_apart_from_output(tensor, output, &output == outputs.data());
  check_apart_from_workspace(tensor, workspace);
}

}  // namespace stiletto
