#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "epilogue/functions.h"
#include "epilogue/translator.h"

namespace stiletto::epilogue {

// A call's arguments, by the names of their parameters. Each reader checks that its argument is of the right kind.
class Call {
 public:
  Call(Translator& scope, const Expression& call, const Function& function)
      : scope_(&scope),
        call_(&call),
        function_(&function),
        arguments_(bind_arguments(scope.source(), call, function)) {}

  Translator& scope() const { return *scope_; }
  ValueBuilder builder() const { return scope_->builder_at(call_->start); }

  const Expression& operator[](std::string_view parameter) const;
  bool has(std::string_view parameter) const { return !is_none((*this)[parameter]); }
  // Those of the last parameter.
  std::span<const Expression* const> rest() const {
    return std::span(arguments_).subspan(function_->parameters.size() - 1);
  }

  Value value(std::string_view parameter) const { return scope_->value_of((*this)[parameter]); }
  Value real_value(std::string_view parameter) const;
  Values values() const;  // Of every parameter.
  bool flag(std::string_view parameter) const;
  DataType type(std::string_view parameter) const;
  Rounding rounding(std::string_view parameter) const;
  // A number of rows or columns, which is not 0.
  std::int64_t count(const Expression& argument) const;
  // (rows, columns), where None and -1 mean a whole axis; or None for the whole matrix.
  Block block(std::string_view parameter) const;
  // A value's shape, or (rows, columns).
  Shape shape(std::string_view parameter) const;
  // A value's length, or a whole number.
  std::int64_t length(std::string_view parameter, Axis axis) const;
  // The draws for a value of this shape.
  Random random(std::string_view parameter, Shape shape) const;

  // Points at an argument, or at the call if that argument is a default.
  template <class... Parts>
  [[noreturn]] void fail(const Expression& argument, fmt::format_string<Parts...> message, Parts&&... parts) const {
    scope_->source().fail(place_of(argument), message, std::forward<Parts>(parts)...);
  }

 private:
  std::string_view place_of(const Expression& argument) const;
  std::int64_t whole_number_from(std::int64_t least, const Expression& argument) const;
  std::uint64_t seed_number(const Expression& argument) const;
  template <class Parse>
  auto word(std::string_view parameter, std::string_view example, Parse parse) const;

  Translator* scope_;
  const Expression* call_;
  const Function* function_;
  std::vector<const Expression*> arguments_;
};

// Of a seed of the form `name` or `name + number`, the name; or else the seed itself.
const Expression* seed_term(const Expression* seed);

// The default of `optional`. It is written out, so that it can be read without a problem.
double default_number(const Source& source, const Expression& expression);

}  // namespace stiletto::epilogue
