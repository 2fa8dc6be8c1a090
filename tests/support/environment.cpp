// Part of every test program: neither it nor what it starts may touch the user's own tuning records.
#include <cstdlib>

namespace {

[[maybe_unused]] const int tuning_is_off = setenv("STILETTO_TUNING", "off", /*overwrite=*/1);

}  // namespace
