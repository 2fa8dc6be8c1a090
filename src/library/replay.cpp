#include "library/replay.h"

#include <utility>

#include "library/operation_state.h"
#include "problem/caller.h"

namespace stiletto {
namespace {

std::intptr_t address_of(const void* data) { return reinterpret_cast<std::intptr_t>(data); }

// `distance` leads from the first one's address to the second one's.
bool are_apart(ByteSpan first, ByteSpan second, std::intptr_t distance) {
  return first.end <= distance + second.begin || distance + second.end <= first.begin;
}

}  // namespace

Replay::Replay(Operation operation, const GemmArguments& arguments)
    : operation_(std::move(operation)), plan_(Operation::State::of(operation_).bind(arguments).plan) {
  std::vector<Bindings::Input> contents;
  for (std::size_t position = 0; position < slots().size(); ++position) {
    const Slot& slot = slots()[position];
    const auto [view, value, pieces] = given_for(slot, position, arguments);
    contents.push_back({nullptr, value});
    has_pieces_ = has_pieces_ || slot.is_in_pieces();
    if (view == nullptr) {
      numbers_.push_back(position);
    } else if (const ByteSpan span = byte_span(*view); span.size() > 0) {
      regions_.push_back({position, slot.role == Slot::Role::output, address_of(view->data), span});
    }
  }
  factors_ = Operation::State::of(operation_).lowering->factors_of(contents);
}

std::span<const Slot> Replay::slots() const { return Operation::State::of(operation_).lowering->slots(); }

bool Replay::admits(Contents contents, Workspace workspace) const {
  if (has_pieces_ || workspace.bytes > max_tensor_bytes) return false;
  const ByteSpan scratch{0, static_cast<std::int64_t>(workspace.bytes)};
  for (const Region& region : regions_) {
    const std::intptr_t address = address_of(contents[region.slot].data);
    if (address == 0 || (address - region.address) % 16 != 0) return false;
    if (!are_apart(region.span, scratch, address_of(workspace.data) - address)) return false;
    for (const Region* output = regions_.data(); output != &region && output->is_output; ++output) {
      // Tensors that lie to each other as they did, such as a C that is D, have passed the full check already.
      const std::intptr_t distance = address_of(contents[output->slot].data) - address;
      if (distance != output->address - region.address && !are_apart(region.span, output->span, distance)) return false;
    }
  }
  return true;
}

bool Replay::try_run(Contents contents, Stream stream, Workspace workspace) const {
  if (!admits(contents, workspace)) return false;
  const Operation::State& state = Operation::State::of(operation_);
  const Lowering& lowering = *state.lowering;
  if (lowering.factors_of(contents) != factors_) return false;
  on_behalf_of(caller_of(lowering.problem()), [&] {
    for (const std::size_t slot : numbers_) check_number(lowering.slots()[slot], contents[slot].value);
  });
  state.run(*plan_, lowering.bindings(contents, factors_), stream, workspace);
  return true;
}

}  // namespace stiletto
