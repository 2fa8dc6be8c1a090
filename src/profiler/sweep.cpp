#include "profiler/sweep.h"

#include "runtime/fail.h"

namespace stiletto::profiler {

Sweep::Sweep(const OperationKind& operation, const GivenArguments& given) : operation_(&operation) {
  for (const Argument* argument : operation.arguments()) {
    Axis axis{.argument = argument, .given = given.contains(argument)};
    if (axis.given) {
      axis.values = given.at(argument);
    } else {
      argument->read(argument->default_text, axis.values);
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
  std::vector<Settings::Entry> entries;
  for (const auto& [argument, values, given] : axes_) {
    entries.push_back({argument, values[index % values.size()], given});
    index /= values.size();
  }
  return Settings(std::move(entries));
}

}  // namespace stiletto::profiler
