// A few vectors that go through each operation together. One long chain of operations, such as a polynomial, fills the
// processor's queue with instructions that must wait; several chains that take turns keep it busy.

// Highway includes this file once per target, hence a guard that it can toggle.
#if defined(STILETTO_CPU_BUNDLE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STILETTO_CPU_BUNDLE_H
#undef STILETTO_CPU_BUNDLE_H
#else
#define STILETTO_CPU_BUNDLE_H
#endif

#include "runtime/vector_targets.h"

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stiletto::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Of vectors, or of masks.
template <class Part>
struct Bundle {
  static constexpr int size = 4;
  Part parts[size];
};

template <class Function, class... Parts>
HWY_INLINE auto each(const Function& function, const Bundle<Parts>&... x) {
  return Bundle<decltype(function(x.parts[0]...))>{
      {function(x.parts[0]...), function(x.parts[1]...), function(x.parts[2]...), function(x.parts[3]...)}};
}

// Gives bundles one of Highway's operations.
#define STILETTO_FOR_BUNDLES(name, operation)                                                                       \
  template <class... Parts>                                                                                         \
  HWY_INLINE auto name(const Bundle<Parts>&... x) {                                                                 \
    return each([](auto... part) HWY_ATTR __attribute__((always_inline)) { return hn::operation(part...); }, x...); \
  }
STILETTO_FOR_BUNDLES(add, Add)
STILETTO_FOR_BUNDLES(subtract, Sub)
STILETTO_FOR_BUNDLES(multiply, Mul)
STILETTO_FOR_BUNDLES(divide, Div)
STILETTO_FOR_BUNDLES(negate, Neg)
STILETTO_FOR_BUNDLES(abs, Abs)
STILETTO_FOR_BUNDLES(minimum, Min)
STILETTO_FOR_BUNDLES(maximum, Max)
STILETTO_FOR_BUNDLES(multiply_add, MulAdd)
STILETTO_FOR_BUNDLES(multiply_subtract, MulSub)
STILETTO_FOR_BUNDLES(subtract_product, NegMulAdd)
STILETTO_FOR_BUNDLES(copy_sign, CopySign)
STILETTO_FOR_BUNDLES(and_bits, And)
STILETTO_FOR_BUNDLES(less, Lt)
STILETTO_FOR_BUNDLES(equal, Eq)
STILETTO_FOR_BUNDLES(where, IfThenElse)
STILETTO_FOR_BUNDLES(where_negative, IfNegativeThenElse)
#undef STILETTO_FOR_BUNDLES

}  // namespace stiletto::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
