// Functions that make complex numbers, and take them apart. A real number counts as one whose imaginary part is 0.
#include "epilogue/call.h"
#include "epilogue/forms.h"

namespace stiletto::epilogue::forms {

Values complex(const Call& call) {
  const Value real = call.real_value("real"), imaginary = call.real_value("imag");
  return {call.builder().complex(real, imaginary)};
}

Values real(const Call& call) { return {call.value("x").real_part()}; }

Values imag(const Call& call) { return {call.builder().imaginary_part(call.value("x"))}; }

Values conj(const Call& call) {
  Value x = call.value("x");
  if (x.imaginary) x.imaginary = call.builder().graph().apply(Primitive::negate, {*x.imaginary});
  x.type.reset();
  return {x};
}

}  // namespace stiletto::epilogue::forms
