#include "problem/agreement.h"

#include <algorithm>
#include <complex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "problem/caller.h"
#include "problem/names.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"

namespace stiletto {
namespace {

using Role = Slot::Role;
using stiletto::text_of;

std::string text_of(std::complex<double> number) {
  return number.imag() == 0 ? fmt::format("{}", number.real()) : fmt::format("{}{:+}i", number.real(), number.imag());
}

std::string text_of(const Form& form) {
  const char* const conjugated = form.conjugated ? ", conjugated" : "";
  if (form.structure == Structure::general) return fmt::format("general{}", conjugated);
  return fmt::format("{} {}{}", name_of(form.triangle), name_of(form.structure), conjugated);
}

void check_presence(const char* name, const char* part, bool declared, bool given) {
  if (declared != given)
    fail(Status::invalid_argument, "{0}.{1} is {2}, but the problem's {0} says otherwise; make them agree", name, part,
         given ? "given" : "missing");
}

void check_scales(const char* name, const Operand& declared, const OperandView& given) {
  check_presence(name, "zero_points", declared.zero_point_type.has_value(), given.zero_points.has_value());
  check_presence(name, "tensor_scale", declared.has_tensor_scale, given.tensor_scale.has_value());
  if (declared.scales && !given.scales)
    fail(Status::invalid_argument, "{0}.scales is missing, but the problem's {0} has a scale for each block of {1}",
         name, text_of(declared.scales->block));
  if (!declared.scales && given.scales)
    fail(Status::invalid_argument, "{0}.scales is given, but the problem's {0} has none; declare them there", name);
  if (!given.scales && given.block != Block{})
    fail(Status::invalid_argument, "{0}.block is {1}, but {0}.scales is missing; pass the scales too", name,
         text_of(given.block));
  if (declared.scales && given.block != declared.scales->block)
    fail(Status::invalid_argument, "{}.block is {}, but the problem's is {}; they must be the same", name,
         text_of(given.block), text_of(declared.scales->block));
}

void check_pieces(const char* name, const Operand& declared, const TensorView& view, const Pieces& given) {
  if (!is_planar(given) && !has_pointers(given) && std::ranges::count(view.shape, 0) != 0) return;  // It may be null.
  if (has_pointers(given) ? given.imaginary != nullptr : given.imaginary_entries != nullptr)
    fail(Status::invalid_argument,
         "the pieces of {} mix an address with an array of them; give entries and imaginary_entries, or only imaginary",
         name);
  if (declared.is_planar != is_planar(given) || declared.has_pointers != has_pointers(given))
    fail(Status::invalid_argument,
         "the pieces of {0} {1} imaginary parts and {2} entries, but the problem's {0} has is_planar = {3} and "
         "has_pointers = {4}; make them agree",
         name, is_planar(given) ? "have" : "have no", has_pointers(given) ? "have" : "have no", declared.is_planar,
         declared.has_pointers);
}

void check_operand(const char* name, const Operand& declared, const OperandView& given) {
  check_scales(name, declared, given);
  check_presence(name, "order", declared.is_reordered, given.order.has_value());
  check_presence(name, "positions", declared.is_sparse, given.positions.has_value());
  check_pieces(name, declared, given.data, given.pieces);
  const Form &wanted = declared.form, &form = given.form;
  if (form.structure != wanted.structure || form.conjugated != wanted.conjugated ||
      (form.structure != Structure::general && form.triangle != wanted.triangle))
    fail(Status::invalid_argument, "{} is {}, but the problem's is {}; make their forms agree", name, text_of(form),
         text_of(wanted));
}

void check_indices(const char* name, bool declared, const std::optional<TensorView>& given) {
  if (declared != given.has_value())
    fail(Status::invalid_argument, "{0} is {1}, but the problem has {2}{0}; make them agree", name,
         given ? "given" : "missing", declared ? "" : "no ");
}

void check_factor(const char* name, std::complex<double> factor, const GemmProblem& problem, bool is_mirrored) {
  if (factor.imag() == 0) return;
  if (!has_complex_product(problem))
    fail(Status::invalid_argument, "{} is {}, but the product is real; pass a real number", name, text_of(factor));
  if (problem.d.form.structure == Structure::hermitian && !is_mirrored)
    fail(Status::invalid_argument, "{} is {}, which would not leave d hermitian; pass a real number", name,
         text_of(factor));
}

void check_input_names(const GemmProblem& problem, const Inputs& inputs) {
  for (const auto& [name, input] : inputs) {
    if (std::ranges::count(problem.inputs, name, &EpilogueInput::name) != 0) continue;
    std::vector<std::string_view> declared;
    declared.reserve(problem.inputs.size());
    for (const EpilogueInput& known : problem.inputs) declared.emplace_back(known.name);
    const std::string suggestion = did_you_mean(name, declared);
    fail(Status::invalid_argument, "the problem declares no input '{}'{}", name,
         suggestion.empty() ? "; leave it out, or declare it" : suggestion);
  }
}

void check_c(const GemmProblem& problem, const Passed& arguments) {
  if (arguments.beta == 0.0) return;
  if (!arguments.c)
    fail(Status::invalid_argument, "beta is {}, but c is missing; pass c, or set beta to 0", text_of(arguments.beta));
  if (!problem.c)
    fail(Status::invalid_argument, "beta is {}, but the problem has no c; declare it there, or set beta to 0",
         text_of(arguments.beta));
  check_pieces("c", *problem.c, *arguments.c, arguments.c_pieces);
}

void check_counts(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments) {
  const auto wanted = static_cast<std::size_t>(std::ranges::count(slots, Role::output, &Slot::role));
  if (arguments.output_count() != wanted)
    fail(Status::invalid_argument, "the epilogue has {} output{}, but the call has {}; pass one tensor for each{}",
         wanted, wanted == 1 ? "" : "s", arguments.output_count(),
         problem.has_product ? ", those after d in extra_outputs" : "");
  if (!problem.has_product && (arguments.alpha != 1.0 || arguments.beta != 0.0))
    fail(Status::invalid_argument, "alpha is {} and beta is {}, but there is no product; leave them at 1 and 0",
         text_of(arguments.alpha), text_of(arguments.beta));
}

}  // namespace

void check_agreement(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments) {
  const TensorNames names = tensor_names(problem);
  check_counts(problem, slots, arguments);
  if (problem.has_product) {
    check_operand(names.a, problem.a, arguments.a);
    check_operand(names.b, problem.b, arguments.b);
    check_c(problem, arguments);
    check_factor("alpha", arguments.alpha, problem, problem.adds_transpose);
    check_factor("beta", arguments.beta, problem, false);
  }
  check_pieces(names.d, problem.d, arguments.d, arguments.d_pieces);
  check_indices("groups", problem.groups.has_value(), arguments.groups);
  check_indices("gather", problem.groups && problem.groups->gather, arguments.gather);
  check_indices("scatter", problem.groups && problem.groups->scatter, arguments.scatter);
  check_input_names(problem, arguments.inputs);
}

}  // namespace stiletto
