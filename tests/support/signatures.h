// Compares a function that we declare with the one in a vendor's header.
#pragma once

#include <type_traits>

namespace stiletto {

// Specialise this for each of our types that stands for one of theirs under another name.
template <class Ours, class Theirs>
inline constexpr bool stands_for = false;

template <class Ours, class Theirs>
constexpr bool is_passed_alike() {
  if constexpr (std::is_same_v<Ours, Theirs> || stands_for<Ours, Theirs>) {
    return true;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    return is_passed_alike<std::remove_cv_t<std::remove_pointer_t<Ours>>,
                           std::remove_cv_t<std::remove_pointer_t<Theirs>>>();
  } else if constexpr (std::is_enum_v<Theirs> && (std::is_enum_v<Ours> || std::is_integral_v<Ours>)) {
    return sizeof(Ours) == sizeof(Theirs);
  } else {
    return false;
  }
}

template <class Ours, class Theirs>
inline constexpr bool is_called_alike = false;

template <class OurResult, class... Ours, class TheirResult, class... Theirs>
  requires(sizeof...(Ours) == sizeof...(Theirs))
inline constexpr bool is_called_alike<OurResult (*)(Ours...), TheirResult (*)(Theirs...)> =
    is_passed_alike<OurResult, TheirResult>() && (is_passed_alike<Ours, Theirs>() && ...);

}  // namespace stiletto
