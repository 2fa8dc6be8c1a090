// Picks a few of the hundreds of plans that a manifest may offer. A plan's traits are the words that its name has, such
// as "swapped", "pingpong" or "portable", and those that it lacks; so a new kind of plan gets its turn by itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "stiletto/operation.h"

namespace stiletto {

// The place of the first name, and of one or two others, each with a trait that those before it lack.
std::vector<std::size_t> first_and_others(const std::vector<std::string>& names, std::uint64_t seed);
std::vector<Operation> first_and_others(const std::vector<Operation>& offered, std::uint64_t seed);

// The first, then enough to have every trait, and then further combinations of traits, up to `limit` in all.
std::vector<Operation> of_every_kind(const std::vector<Operation>& offered, std::size_t limit);

}  // namespace stiletto
