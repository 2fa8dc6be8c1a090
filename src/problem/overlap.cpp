#include "problem/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace stiletto {
namespace {

// The set of all sums of step * x, with one whole x from 0 to `most` for each term. Both questions about overlap come
// down to whether it holds some number.
class Sums {
 public:
  void add(std::int64_t step, std::int64_t most) {
    if (step == 0 || most == 0) return;
    int position = count_++;
    for (; position > 0 && terms_[position - 1].step > step; --position) terms_[position] = terms_[position - 1];
    terms_[position] = {step, most};
  }

  Overlap holds(std::int64_t target) {
    merge_terms();
    for (int i = 0; i < count_; ++i) {
      reach_[i + 1] = reach_[i] + (terms_[i].step * terms_[i].most);
      divisor_[i + 1] = std::gcd(divisor_[i], terms_[i].step);
    }
    return search(count_, target);
  }

 private:
  struct Term {
    std::int64_t step, most;
  };
  static constexpr int max_terms = 7;

  // A term whose gaps a finer one fills only lengthens that one. This leaves two or three terms for common views.
  void merge_terms() {
    int kept = 0;
    for (int i = 0; i < count_; ++i) {
      const Term term = terms_[i];
      Term* const end = terms_.data() + kept;
      Term* const finer = std::find_if(terms_.data(), end, [&](const Term& other) {
        return term.step % other.step == 0 && other.most + 1 >= term.step / other.step;
      });
      if (finer == end) {
        terms_[kept++] = term;
      } else {
        finer->most += term.step / finer->step * term.most;
      }
    }
    count_ = kept;
  }

  // Tries each multiple of the largest step that leaves a remainder within reach of the smaller ones.
  Overlap search(int count, std::int64_t target) {
    if (target == 0) return Overlap::yes;
    if (target < 0 || target > reach_[count] || target % divisor_[count] != 0) return Overlap::no;
    const Term& largest = terms_[count - 1];
    for (std::int64_t x = std::min(largest.most, target / largest.step); x >= 0; --x) {
      const std::int64_t rest = target - (x * largest.step);
      if (rest > reach_[count - 1]) break;
      if (--tries_left_ < 0) return Overlap::undecided;
      if (const Overlap found = search(count - 1, rest); found != Overlap::no) return found;
    }
    return Overlap::no;
  }

  std::array<Term, max_terms> terms_ = {};  // By rising step.
  int count_ = 0;
  std::array<std::int64_t, max_terms + 1> reach_ = {}, divisor_ = {};  // Of the first i terms together.
  int tries_left_ = 1 << 22;
};

struct AddressRange {
  std::uintptr_t first, last;
};

AddressRange range_of(const Footprint& footprint) {
  AddressRange range{footprint.address, footprint.address + footprint.element_bytes - 1};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t offset = footprint.strides[axis] * (footprint.extents[axis] - 1) * footprint.element_bytes;
    (offset < 0 ? range.first : range.last) += offset;
  }
  return range;
}

// The stride of an axis of length 1 is never used, so it may be anything.
std::int64_t step_of(const Footprint& footprint, int axis) {
  return footprint.extents[axis] > 1 ? std::abs(footprint.strides[axis]) : 0;
}

}  // namespace

Overlap overlap(const Footprint& first, const Footprint& second) {
  if (first.is_empty() || second.is_empty()) return Overlap::no;
  const AddressRange one = range_of(first);
  const AddressRange other = range_of(second);
  if (one.last < other.first || other.last < one.first) return Overlap::no;

  // They meet if some walk up from the first byte of one, and some walk down from the last of the other, end together.
  Sums walks;
  walks.add(1, first.element_bytes + second.element_bytes - 2);
  for (const Footprint* footprint : {&first, &second})
    for (int axis = 0; axis < 3; ++axis)
      walks.add(step_of(*footprint, axis) * footprint->element_bytes, footprint->extents[axis] - 1);
  return walks.holds(static_cast<std::int64_t>(other.last - one.first));
}

Overlap self_overlap(const Footprint& footprint) {
  if (footprint.is_empty()) return Overlap::no;
  // Two elements coincide if a move of at least 1 along the first axis on which they differ is undone by moves in
  // either direction along the later ones.
  for (int lead = 0; lead < 3; ++lead) {
    if (footprint.extents[lead] == 1) continue;
    Sums moves;
    moves.add(step_of(footprint, lead), footprint.extents[lead] - 2);
    std::int64_t target = -step_of(footprint, lead);
    for (int axis = lead + 1; axis < 3; ++axis) {
      moves.add(step_of(footprint, axis), 2 * (footprint.extents[axis] - 1));
      target += step_of(footprint, axis) * (footprint.extents[axis] - 1);
    }
    if (const Overlap found = moves.holds(target); found != Overlap::no) return found;
  }
  return Overlap::no;
}

}  // namespace stiletto
