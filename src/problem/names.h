// The enumerators' names in messages, flags, keys and Python. They are their own, except that `automatic` is "auto".
// Each `name_of` throws for a value outside its enumeration.
#pragma once

#include <string_view>

#include "stiletto/convolution.h"
#include "stiletto/groups.h"
#include "stiletto/planning.h"
#include "stiletto/structure.h"

namespace stiletto {

// In the order of the enumerations.
inline constexpr std::string_view grouping_names[] = {"row_ends", "row_labels", "row_counts", "depth_ends"};
inline constexpr std::string_view math_names[] = {"standard", "tf32",           "three_tf32",
                                                  "f16_sums", "three_products", "xor_count"};
inline constexpr std::string_view structure_names[] = {"general", "symmetric", "hermitian", "triangular",
                                                       "unit_triangular"};
inline constexpr std::string_view triangle_names[] = {"lower", "upper"};
inline constexpr std::string_view conv_kind_names[] = {"forward", "data_gradient", "weight_gradient"};
inline constexpr std::string_view conv_path_names[] = {"auto", "analytic", "optimized", "fixed_channels",
                                                       "few_channels"};
inline constexpr std::string_view backend_names[] = {"auto", "cuda", "cpu", "reference"};
inline constexpr std::string_view split_k_names[] = {"auto", "none", "serial", "parallel", "stream"};

std::string_view name_of(Grouping kind);
std::string_view name_of(Math math);
std::string_view name_of(Structure structure);
std::string_view name_of(Triangle triangle);
std::string_view name_of(ConvKind kind);
std::string_view name_of(ConvPath path);

}  // namespace stiletto
