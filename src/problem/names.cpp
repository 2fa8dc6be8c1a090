#include "problem/names.h"

#include <cstddef>
#include <span>

#include "runtime/fail.h"

namespace stiletto {
namespace {

template <class Enumeration>
std::string_view name_in(std::span<const std::string_view> names, Enumeration value, const char* type) {
  if (static_cast<std::size_t>(value) >= names.size())
    fail(Status::invalid_argument, "{} is not a value of stiletto::{}; use one of its names", static_cast<int>(value),
         type);
  return names[static_cast<std::size_t>(value)];
}

}  // namespace

std::string_view name_of(Grouping kind) { return name_in(grouping_names, kind, "Grouping"); }
std::string_view name_of(Math math) { return name_in(math_names, math, "Math"); }
std::string_view name_of(Structure structure) { return name_in(structure_names, structure, "Structure"); }
std::string_view name_of(Triangle triangle) { return name_in(triangle_names, triangle, "Triangle"); }
std::string_view name_of(ConvKind kind) { return name_in(conv_kind_names, kind, "ConvKind"); }
std::string_view name_of(ConvPath path) { return name_in(conv_path_names, path, "ConvPath"); }

}  // namespace stiletto
