#include "tensor/overlap.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <utility>

#include "runtime/integers.cuh"
#include "tensor/views.h"

namespace stiletto {
namespace {

// The set of all sums of step * x, with one whole x from 0 to `most` for each term.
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
  static constexpr int max_terms = 2 * (Extents::max_rank + 1);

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

// The same memory as elements of a byte or more. Packed ones allow that if each of their lines starts on a byte.
std::optional<TensorView> in_whole_bytes(TensorView view) {
  const int bits = bits_of(view.type);
  if (view.interleave.group != 1) return std::nullopt;
  if (bits >= 8) return view;
  bool has_line = false;
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (view.strides[axis] == 1 && !std::exchange(has_line, true)) {
      view.shape[axis] = divide_up(view.shape[axis] * bits, 8);
    } else if (view.strides[axis] * bits % 8 == 0) {
      view.strides[axis] = view.strides[axis] * bits / 8;
    } else {
      return std::nullopt;
    }
  }
  view.type = DataType::u8;
  return view;
}

Overlap search_bytes(const TensorView& first, const TensorView& second) {
  // They meet if some walk up from the lowest byte of one, and some walk down from the highest of the other, end
  // together: if the steps of both add up to the distance between those bytes.
  Sums walks;
  for (const TensorView* view : {&first, &second}) {
    const int element_bytes = bits_of(view->type) / 8;
    walks.add(1, element_bytes - 1);
    for (int axis = 0; axis < view->shape.rank(); ++axis)
      if (view->shape[axis] > 1) walks.add(std::abs(view->strides[axis]) * element_bytes, view->shape[axis] - 1);
  }
  const std::intptr_t lowest = reinterpret_cast<std::intptr_t>(first.data) + byte_span(first).begin;
  const std::intptr_t highest = reinterpret_cast<std::intptr_t>(second.data) + byte_span(second).end - 1;
  return walks.holds(highest - lowest);
}

}  // namespace

Overlap overlap(const TensorView& first, const TensorView& second) {
  if (!spans_overlap(first, second)) return Overlap::no;
  const std::optional<TensorView> first_bytes = in_whole_bytes(first), second_bytes = in_whole_bytes(second);
  return first_bytes && second_bytes ? search_bytes(*first_bytes, *second_bytes) : Overlap::undecided;
}

}  // namespace stiletto
