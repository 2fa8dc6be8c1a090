#include "profiler/sweep.h"

#include <algorithm>
#include <utility>

#include "runtime/fail.h"

namespace stiletto::profiler {

Sweep::Sweep(const OperationKind& operation, const GivenArguments& given, std::vector<Shape> shapes)
    : operation_(&operation), shapes_(std::move(shapes)), size_(std::max<std::int64_t>(std::ssize(shapes_), 1)) {
  for (const Argument* argument : operation.arguments()) {
    Axis axis{.argument = argument, .given = given.contains(argument)};
    if (axis.given && argument->kind == Argument::Kind::size && !shapes_.empty())
      fail(Status::invalid_argument, "--shapes and --{} both give sizes; leave one out", argument->name());
    if (axis.given) {
      axis.values = given.at(argument);
    } else {
      argument->read(operation.default_of(*argument), axis.values);
    }
    size_ *= axis.values.size();
    if (size_ > max_problems)
      fail(Status::invalid_argument,
           "with the {} values of --{} the sweep passes the limit of {} problems; split it up", axis.values.size(),
           argument->name(), max_problems);
    axes_.push_back(std::move(axis));
  }
}

Settings Sweep::operator[](std::int64_t index) const {
  const Shape* shape = shapes_.empty() ? nullptr : &shapes_[index % shapes_.size()];
  if (shape != nullptr) index /= std::ssize(shapes_);
  std::vector<Settings::Entry> entries;
  for (const auto& [argument, values, given] : axes_) {
    if (shape != nullptr && argument->kind == Argument::Kind::size) {
      entries.push_back({argument, (*shape)[std::string_view("mnk").find(argument->name())], true});
      continue;
    }
    entries.push_back({argument, values[index % values.size()], given});
    index /= values.size();
  }
  return Settings(std::move(entries));
}

}  // namespace stiletto::profiler
